"""Samples on disk, with summaries that answer any window. See docs/formats.md."""
