"""An in-memory Kafka on a simulated clock. It passes the same contract tests as the real clients."""
