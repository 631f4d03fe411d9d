"""Analog meters and logic analysers, through sigrok-cli."""
