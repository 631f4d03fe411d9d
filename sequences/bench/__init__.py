"""The live bench: its service, its power rules and its checks."""
