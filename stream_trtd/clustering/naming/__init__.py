"""Cluster names and keywords, derived from term statistics and collocations."""
