"""Measurements of speed and accuracy, for docs/performance.md and docs/validation.md."""
