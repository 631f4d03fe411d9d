"""Judging a run against a baseline. docs/gate-firmware.md explains the rules."""
