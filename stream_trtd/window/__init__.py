"""The sliding window and its running counts."""
