"""Decoding of input records into messages, deletions, skips and failures."""
