"""Quarch programmable power modules."""
