"""Cluster ids and metadata, edit constraints, and the event-time watermark."""
