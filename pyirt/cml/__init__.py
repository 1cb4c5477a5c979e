"""Conditional maximum likelihood."""
