"""The learner's pins, by cluster id."""

import numpy as np

from stream_trtd.clustering.index.centering import Centering
from stream_trtd.clustering.index.deletion_index import Deletions
from stream_trtd.clustering.pins.examples import Pin
from stream_trtd.clustering.pins.pin_index import PinIndex


class PinSet(dict[int, Pin]):
    """Every pinned or renamed cluster has a pin. Caches the last fitted index."""

    _cached: tuple[dict[int, Pin], Centering, PinIndex] | None = None

    def has_deleted_examples(self, deletions: Deletions) -> bool:
        return bool(
            self and len(deletions.find_deleted_rows(np.concatenate([pin.keys for pin in self.values()])))
        )

    def get_index(self, pins_by_slot: dict[int, Pin], centering: Centering) -> PinIndex | None:
        """Return the index of `pins_by_slot`, or None if it is empty."""
        if not pins_by_slot:
            return None
        if not self._cached or self._cached[0] != pins_by_slot or self._cached[1] is not centering:
            index = PinIndex.fit_pins(np.array(list(pins_by_slot)), list(pins_by_slot.values()), centering)
            self._cached = pins_by_slot, centering, index
        return self._cached[2]
