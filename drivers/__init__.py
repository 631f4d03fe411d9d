"""Everything that touches instruments, drives and other programs. Internal."""
