"""Why someone's numbers differ from the expected ones."""
