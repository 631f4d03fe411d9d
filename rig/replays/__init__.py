"""Recorded I/O: reading it, keeping it, and fitting it to a target."""
