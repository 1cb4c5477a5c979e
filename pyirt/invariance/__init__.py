"""Whether items work the same way in different groups."""
