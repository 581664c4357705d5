"""Persistent state in Kafka topics: its formats, writers and readers."""
