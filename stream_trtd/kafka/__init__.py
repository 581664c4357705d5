"""The daemon: labellers and a learner, with Kafka as the only store."""
