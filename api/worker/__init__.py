"""The process that owns an instrument, and the handle on it."""
