"""Kafka transaction handling, including recovery from hanging transactions."""
