"""A real Apache Kafka broker on loopback, run from the jars on Maven Central."""
