"""The computer that a drive is attached to: this one, or another through ssh."""
