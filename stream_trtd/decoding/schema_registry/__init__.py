"""Avro, Protobuf and JSON Schema deserialization. Requires the `registry` extra."""
