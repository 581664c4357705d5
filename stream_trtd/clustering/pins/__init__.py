"""Pins: stored examples that match messages to a cluster, whatever the window holds."""
