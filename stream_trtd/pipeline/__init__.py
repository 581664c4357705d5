"""The message-to-label pipeline shared by file replay, the demo and the Kafka daemon."""
