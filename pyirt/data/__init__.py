"""One checked `Responses` object from any input; files, simulation and example data."""
