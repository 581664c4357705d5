"""Parsers for the supported JSON input formats, one module per format."""
