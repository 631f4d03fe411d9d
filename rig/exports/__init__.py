"""A run's data, for other software."""
