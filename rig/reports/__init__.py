"""Runs on several drives into the charts and tables of a review."""
