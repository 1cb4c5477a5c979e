"""One checked `Responses` object from any input; files and example data."""
