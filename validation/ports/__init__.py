"""Check someone else's implementation."""
