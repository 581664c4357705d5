"""Bursts: terms and stories that far exceed their background rate."""
