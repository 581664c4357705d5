"""A pin's example messages. Their texts are stored so that features can be recomputed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from stream_trtd.clustering.index.deletion_index import KEYS_PER_MESSAGE
from stream_trtd.numeric.arrays import Ints
from stream_trtd.serialization.codec import pack_ints, require_valid, unpack_ints
from stream_trtd.text.features import Features, StoredFeatures


class StoredPin(msgspec.Struct):
    texts: list[str]
    keys: bytes
    features: StoredFeatures


@dataclass(frozen=True, eq=False)
class Pin:
    """The examples of one cluster. Immutable, and compared by identity."""

    texts: list[str]
    keys: Ints
    """Deletion keys per example; zeros for a text that was not a message."""
    features: Features

    def __len__(self) -> int:
        return len(self.texts)

    def take_examples(self, indices: Ints) -> "Pin":
        texts = [self.texts[index] for index in indices.tolist()]
        return Pin(texts, self.keys[indices], self.features.take_rows(indices))

    @staticmethod
    def concatenate(pins: Sequence["Pin"]) -> "Pin":
        return Pin(
            [text for pin in pins for text in pin.texts],
            np.concatenate([pin.keys for pin in pins]),
            Features.concatenate([pin.features for pin in pins]),
        )

    @cached_property
    def stored(self) -> StoredPin:
        return StoredPin(self.texts, pack_ints(self.keys.ravel()), self.features.to_stored())

    @staticmethod
    def from_stored(stored: StoredPin) -> "Pin":
        features, text_count = Features.from_stored(stored.features), len(stored.texts)
        require_valid(
            len(features) == text_count, f"a pin has {text_count} texts and {len(features)} feature rows"
        )
        return Pin(stored.texts, unpack_ints(stored.keys).reshape(text_count, KEYS_PER_MESSAGE), features)
