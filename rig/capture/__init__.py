"""From a meter's stream to a trace on disk, with its clock and its limits."""
