"""Runs sequences and recordings on a bench, one at a time. Internal."""
