"""Kafka client libraries behind one interface."""
