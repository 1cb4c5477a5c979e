"""Continuous against conventional norming (Lenhard & Lenhard, 2021), and harder populations."""
