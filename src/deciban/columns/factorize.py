"""Numbering the distinct values of an array."""

from typing import Any

import numpy as np

from deciban.runtime.arrays import Array, Ints
from deciban.runtime.kernels import kernel

_MIX = np.uint64(0x9E3779B97F4A7C15)
_SORT_BELOW = 1024


def factorize(keys: Array) -> tuple[Ints, Ints]:
    """For uint64 `keys`: a code for each, and for each code a row that has it."""
    if len(keys) < _SORT_BELOW:
        _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
        return inverse.astype(np.int32), firsts
    keys = np.require(keys, requirements=["C", "W"])
    codes = np.empty(len(keys), np.int32)
    bits = min(len(keys).bit_length() + 1, 16)  # Sparse, since each collision is a mispredicted branch.
    while True:
        slots = np.full(1 << bits, -1, np.int32)
        seen, firsts = np.empty(len(slots) // 2, np.uint64), np.empty(len(slots) // 2, np.int64)
        found = _assign_codes.sized(3 * len(keys))(keys, np.uint64(64 - bits), slots, seen, firsts, codes)
        if found >= 0:
            return codes, firsts[:found]
        bits = min(bits + 4, len(keys).bit_length() + 1)


@kernel
def _assign_codes(keys: Array, shift: Any, slots: Ints, seen: Array, firsts: Ints, codes: Ints) -> int:
    """Open addressing. Returns the number of distinct keys, or -1 when they outgrow `seen`."""
    found, last = 0, np.uint64(len(slots) - 1)
    for row in range(len(keys)):
        key = keys[row]
        slot = ((key ^ (key >> np.uint64(32))) * _MIX) >> shift
        code = slots[slot]
        while code >= 0 and seen[np.uint32(code)] != key:
            slot = (slot + np.uint64(1)) & last
            code = slots[slot]
        if code < 0:
            if found == len(seen):
                return -1
            code = slots[slot] = np.int32(found)
            seen[found], firsts[found] = key, row
            found += 1
        codes[row] = code
    return found
