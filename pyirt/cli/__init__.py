"""The `pyirt` command."""
