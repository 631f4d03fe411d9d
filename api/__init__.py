"""The ways in, and the wiring from a bench file to live objects. Internal."""
