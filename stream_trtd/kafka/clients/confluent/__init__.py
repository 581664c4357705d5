"""The client interface implemented on confluent-kafka (librdkafka), the faster library."""
