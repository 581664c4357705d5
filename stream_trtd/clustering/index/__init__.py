"""Indexes and statistics of the clustered messages, and best-cluster search."""
