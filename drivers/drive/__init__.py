"""The drive under test: its identity, its settings and where its I/O goes."""
