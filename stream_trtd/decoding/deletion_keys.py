"""64-bit hashes that match deletions to messages. Authors and record keys are stored only in this form."""

from collections.abc import Sequence
from hashlib import blake2b
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from stream_trtd.numeric.arrays import Ints
from stream_trtd.numeric.int_hash_map import mix_hash
from stream_trtd.numeric.jit import jit_compile

AUTHOR_KEY_BYTES = 16


def hash_ids(ids: Sequence[str], scope: str = "") -> Ints:
    """Hash each id, seeded by `scope`, so that ids match only within one scope. An empty id hashes to 0."""
    code_points = np.frombuffer("".join(ids).encode("utf-32-le", "surrogatepass"), np.uint32)
    return _hash_sequences(code_points, np.fromiter(map(len, ids), np.int64, len(ids)), crc32(scope.encode()))


def hash_record_keys(keys: Sequence[bytes | None], topic: str) -> Ints:
    """Hash each record key, with a seed distinct from ids and other topics. A missing key hashes to 0."""
    key_bytes = [key or b"" for key in keys]
    byte_values = np.frombuffer(b"".join(key_bytes), np.uint8)
    return _hash_sequences(
        byte_values, np.fromiter(map(len, key_bytes), np.int64, len(keys)), -1 - crc32(topic.encode())
    )


def derive_author_key(seed: Sequence[object]) -> bytes:
    return blake2b(ascii(seed).encode(), digest_size=AUTHOR_KEY_BYTES).digest()


def hash_authors(authors: Sequence[str], author_key: bytes) -> Ints:
    """Hash each author with BLAKE2b, keyed by `author_key`. An empty string hashes to 0."""
    keyed_hash, digests = blake2b(key=author_key, digest_size=8), {"": bytes(8)}
    for author in set(authors) - {""}:
        author_hash = keyed_hash.copy()
        author_hash.update(author.encode(errors="surrogatepass"))
        digests[author] = author_hash.digest()
    return np.frombuffer(b"".join(map(digests.__getitem__, authors)), "<i8")


@jit_compile
def _hash_sequences(elements: NDArray[np.uint8] | NDArray[np.uint32], lengths: Ints, seed: int) -> Ints:
    keys, offset, initial_hash = np.zeros(len(lengths), np.int64), 0, mix_hash(2 * seed + 3 << 8)
    for index, length in enumerate(lengths):
        key = initial_hash + length
        for element in elements[offset : offset + length]:
            key = (key ^ key >> 29 & 0x7FFFFFFFF ^ np.int64(element)) * 0x2545F4914F6CDD1D
        keys[index], offset = mix_hash(key) if length else 0, offset + length
    return keys
