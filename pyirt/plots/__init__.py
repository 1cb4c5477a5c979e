"""Plots. Each returns matplotlib's axes."""
