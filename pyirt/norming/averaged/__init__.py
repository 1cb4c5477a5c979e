"""`fit_norms`: smooth score distributions, averaged by their evidence."""
