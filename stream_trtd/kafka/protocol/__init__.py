"""Messages that instances exchange: training batches, model updates and edit requests."""
