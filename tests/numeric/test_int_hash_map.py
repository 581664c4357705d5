import collections

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stream_trtd.numeric.int_hash_map import IntHashMap

KEYS = st.lists(st.integers(-40, 40) | st.integers(-(2**63), 2**63 - 1), max_size=60)


@given(st.lists(st.tuples(st.booleans(), KEYS), max_size=12))
def test_counts_match_collections_counter(operations):
    counter, expected = IntHashMap(), collections.Counter()
    for is_addition, keys in operations:
        (counter.add if is_addition else counter.subtract)(np.array(keys, np.int64))
        expected = (
            expected + collections.Counter(keys) if is_addition else expected - collections.Counter(keys)
        )
        assert (
            dict(zip(*(column.tolist() for column in counter.get_items_at_least(1)), strict=True)) == expected
        )
        assert counter.get(np.array(keys, np.int64)).tolist() == [expected[key] for key in keys]
        assert len(counter) == len(expected)


def test_add_stops_counting_at_limit():
    assert IntHashMap().add(np.array([7, 7, 8, 7]), limit=2).tolist() == [1, 2, 1, 0]


def test_number_keys_numbers_by_first_occurrence_across_growth():
    table, expected = IntHashMap(), {}
    for keys in np.random.default_rng(0).integers(-300, 300, (20, 50)):
        known_count = len(expected)
        numbers, new_indices = table.number_keys(keys)
        assert numbers.tolist() == [expected.setdefault(key, len(expected)) for key in keys.tolist()]
        assert keys[new_indices].tolist() == list(expected)[known_count:]
