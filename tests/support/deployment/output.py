"""Readers of a deployment's output topics, on a real broker or in memory."""

import json


class OutputTopicsMixin:
    """A mixin for a class that defines `kafka`, `output` and `get_topic_name`."""

    def read_labels(self):
        return [json.loads(record.value) for record in self.kafka.read_records(self.output)]

    def read_events(self):
        return [
            json.loads(record.value)
            for record in self.kafka.read_records(self.get_topic_name("clusters"))
            if record.value
        ]

    def read_summary(self):
        return json.loads(self.kafka.read_table(self.get_topic_name("model"))[b"summary"])
