"""Engines that run I/O and say when it ran."""
