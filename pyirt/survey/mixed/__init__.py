"""Two-level linear models."""
