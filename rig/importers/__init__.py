"""Captures made by other software."""
