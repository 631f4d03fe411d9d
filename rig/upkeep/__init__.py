"""Looking after stored data."""
