"""Test norms."""
