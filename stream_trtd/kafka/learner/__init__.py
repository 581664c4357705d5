"""The learner role: consumes training batches and publishes models to the other instances."""
