"""A simulated module and drive, in a process of their own."""
