"""A synthetic stream generator, and the demo that replays its output."""
