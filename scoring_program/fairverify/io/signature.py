"""The hashes that name a reference and a submission, however they were saved.

Stored baselines and verification records hold them, so no hash here may ever change.
"""

import hashlib
import zlib
from collections.abc import Sequence

import numpy as np

from ..metrics.arrays import Array
from ..metrics.scores import RULES
from ..version import __version__
from .annotations import Annotations
from .template import Template

_HASHED_ROWS = 1 << 15  # few enough to stay in the processor's cache


def _mix(values: Array) -> Array:
    """Scramble 64-bit words (the SplitMix64 finalizer), so that their sums make good hashes."""
    x = values.astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x ^= x >> np.uint64(shift)
        x *= np.uint64(factor)
    return x ^ (x >> np.uint64(31))


_FACTORS = _mix(np.arange(1, 258)) | np.uint64(1)


def _id_hashes(fields: Array) -> Array:
    words = fields.view("<u8").reshape(len(fields), -1)
    total = words[:, 0] * _FACTORS[0]
    for i in range(1, words.shape[1]):
        total += (words[:, i] ^ (words[:, i] >> np.uint64(32))) * _FACTORS[i]
    return (total ^ (total >> np.uint64(32))) * _FACTORS[-1]


def _image_hashes(images: Annotations, id_fields: Array) -> Array:
    """A hash of each image's id and attributes, whatever the order of the columns."""

    def crc(words: Sequence[str], salt: str) -> Array:
        start = zlib.crc32(salt.encode())
        return _mix(np.array([zlib.crc32(word.encode(), start) for word in words], np.uint64))

    total = _mix(_id_hashes(id_fields))
    for name, column in images.attributes.items():
        role = "protected" if name in images.protocol.protected else "legitimate"
        total += crc(column.words, role + name.upper())[column.codes]
    return _mix(total)


def _signature(min_cell: int, total: int) -> str:
    digest = hashlib.sha256(str(total % 2**64).encode()).hexdigest()[:12]
    return f"fairverify:{__version__}|{RULES}|min_cell:{min_cell}|ref:{digest}"


def reference_signature(images: Annotations, template: Template, positive: Array) -> str:
    """The version, the rules, and a hash of the pairs with their labels and attributes."""
    hashes, total = _image_hashes(images, template.index.fields), 0
    for start in range(0, len(template), _HASHED_ROWS):
        rows = slice(start, start + _HASHED_ROWS)
        pairs = hashes.take(template.first[rows]) + hashes.take(template.second[rows])
        total += int(_mix(pairs + positive[rows]).sum(dtype=np.uint64))
    return _signature(images.protocol.min_cell, total + template.pools_raw)


def array_signature(positive: Array, group: Array, stratum: Array, min_cell: int) -> str:
    pairs = _mix(_mix(_mix(group + 2) + (stratum + 1).astype(np.uint64)) + positive)
    return _signature(min_cell, int(pairs.sum()))


def comparable(first: str | None, second: str | None) -> bool:
    """Do two signatures agree in all but the version? An unknown one agrees with any."""
    return not first or not second or first.partition("|")[2] == second.partition("|")[2]


def fingerprint(scores: Array) -> str:
    """A submission's hash, from its scores in the template's order. Adding 0 turns -0 into 0."""
    return hashlib.sha256((scores + 0.0).astype("<f8").tobytes()).hexdigest()
