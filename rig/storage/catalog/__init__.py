"""Runs and their figures, in SQLite."""
