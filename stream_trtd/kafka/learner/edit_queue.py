"""The learner's consumer of the edits topic."""

import logging
import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from stream_trtd.clustering.learner import Learner
from stream_trtd.clustering.results import UpdateResult
from stream_trtd.errors import EditError
from stream_trtd.kafka.clients.clock import Clock
from stream_trtd.kafka.clients.interface import Admin, Consumer, ConsumerRecords, Partition
from stream_trtd.kafka.protocol.edit_messages import (
    EditResponse,
    EditResponseBatch,
    parse_edit_request,
    parse_edit_response,
)

log = logging.getLogger(__name__)
_MAX_EDITS_PER_COMMIT = 100


class _EditRequest(NamedTuple):
    offset: int
    key: bytes | None
    record: bytes


class EditQueue:
    """Unanswered edit requests, read from the topic's start. Create it after fencing the previous learner."""

    def __init__(self, admin: Admin, consumer: Consumer, clock: Clock, topic: str) -> None:
        self.partition, self._consumer, self._clock = Partition(topic, 0), consumer, clock
        earliest, _, self._initial_end_offset = admin.get_partition_offsets(topic)[self.partition]
        consumer.seek({self.partition: earliest})
        self._requests: deque[_EditRequest] = deque()

    def add_records(self, records: ConsumerRecords) -> None:
        for offset, key, record in zip(records.offsets, records.keys, records.values, strict=True):
            if response := parse_edit_response(record):
                while self._requests and self._requests[0].offset <= response.request_offset:
                    self._requests.popleft()
            elif record is not None:
                self._requests.append(_EditRequest(offset, key, record))

    def apply_edits(
        self, learner: Learner, record_update: Callable[[UpdateResult], None]
    ) -> EditResponseBatch | None:
        """Apply queued requests once all earlier responses are read. Return None if there are none."""
        if (
            not self._requests
            or self._consumer.get_positions().get(self.partition, 0) < self._initial_end_offset
        ):
            return None
        keys, responses, earliest_expiry_time = [], [], math.inf
        for _ in range(min(len(self._requests), _MAX_EDITS_PER_COMMIT)):
            offset, key, request = self._requests.popleft()
            keys.append(key)
            try:
                edit, expiry_time = parse_edit_request(request)
                if (overdue_seconds := self._clock.time() - expiry_time) > 0:
                    raise EditError(f"the request expired {overdue_seconds:.0f} s ago by the learner's clock")
                record_update(update_result := learner.apply_edit(edit))
            except EditError as rejection:
                log.warning("edit rejected", extra={"offset": offset, "cause": str(rejection)})
                responses.append(EditResponse(offset, rejection_reason=str(rejection)))
            else:
                event = update_result.events[-1]
                log.info("edit applied", extra={"edit": edit.kind, "cluster_id": event.cluster_id})
                responses.append(
                    EditResponse(offset, None, update_result.version, event.cluster_id, event.name)
                )
                earliest_expiry_time = min(earliest_expiry_time, expiry_time)
        return EditResponseBatch(keys, responses, earliest_expiry_time)
