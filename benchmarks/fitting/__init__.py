"""Fits the match and pair networks on the labelled streams."""
