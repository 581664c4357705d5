"""The labeller role: consumes input records, and produces labels and dead letters."""
