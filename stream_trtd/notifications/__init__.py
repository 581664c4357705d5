"""Delivery of breaking stories to a webhook."""
