"""A data directory: the catalog, the traces and their upkeep."""
