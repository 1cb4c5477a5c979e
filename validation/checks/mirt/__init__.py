"""Marginal maximum likelihood against mirt."""
