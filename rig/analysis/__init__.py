"""From a stored trace to figures. Every way in uses this one path."""
