"""SCPI supplies, through PyVISA."""
