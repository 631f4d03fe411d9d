"""Planning, queueing, running, resuming and recovering runs."""
