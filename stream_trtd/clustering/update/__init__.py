"""The steps of a model update, one module per step."""
