"""Compilation, vector lanes, threads and the optimiser that all estimators share."""
