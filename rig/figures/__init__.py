"""The table of figures, and the limits on them."""
