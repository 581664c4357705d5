"""Trend detection: breaking stories, rankings, and resolution of cluster ids."""
