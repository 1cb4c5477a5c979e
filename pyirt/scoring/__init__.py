"""Person scores."""
