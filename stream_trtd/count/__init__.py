"""Predicts the number of clusters from aggregates, without clustering."""
