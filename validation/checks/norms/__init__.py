"""Norms against cNORM."""
