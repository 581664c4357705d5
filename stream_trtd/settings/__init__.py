"""Definitions and loading of all settings. This package depends only on the standard library."""
