"""PLINK 1's coding: four calls to a byte, with the first person's in the lowest two bits."""

import numpy as np

from dnest.data.rows import Array

# The copies of the effect allele that each of the four codes stands for.
COUNTS = np.array([2, np.nan, 1, 0], np.float32)
_FIELDS = np.arange(256)[:, None] >> np.array([0, 2, 4, 6]) & 3
# From a byte whose fields hold a count, or 3 for a missing call, to PLINK 1's byte.
_RECODED = (np.array([3, 2, 0, 1])[_FIELDS] @ [1, 4, 16, 64]).astype(np.uint8)


def bytes_per_marker(n_people: int) -> int:
    return (n_people + 3) // 4


def unpack(packed: Array, rows: Array) -> Array:
    """Counts of shape (markers, rows), with NaN for a missing call."""
    return COUNTS[packed[:, rows >> 2] >> (2 * (rows & 3)).astype(np.uint8) & 3]


def pack(counts: Array) -> Array:
    """`counts` is int8 of shape (markers, people), with pgenlib's -9 for a missing call."""
    padded = np.pad(counts, [(0, 0), (0, -counts.shape[1] % 4)], constant_values=2)
    # The lowest two bits of -9 are 3. The product gathers four fields in the highest byte.
    fields = padded.view("<u4") & np.uint32(0x03030303)
    fields *= np.uint32(0x01041040)
    return _RECODED[fields.view(np.uint8)[:, 3::4]]
