"""What a plug-in builds on. The names in each module's `__all__` are public."""
