"""Converts a term batch to one list of terms per message."""


def to_term_lists(batch):
    return [
        [batch.terms[index] for index in batch.rows.get_row(message_index)]
        for message_index in range(len(batch))
    ]
