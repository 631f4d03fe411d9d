"""The documents that users write and read: sequences, benches and runs."""
