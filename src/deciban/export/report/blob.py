"""The page's long arrays of numbers, as one run of float32."""

import base64

import numpy as np

from deciban.runtime.arrays import Array


class Blob:
    def __init__(self) -> None:
        self._starts: dict[bytes, int] = {}  # Equal arrays are kept once.
        self._size = 0

    def add(self, values: Array) -> tuple[int, int]:
        """Where the values start and end."""
        with np.errstate(over="ignore"):
            content = np.ascontiguousarray(values, "<f4").tobytes()
        if content not in self._starts:
            self._starts[content] = self._size
            self._size += values.size
        return self._starts[content], self._starts[content] + values.size

    def add_wide(self, values: Array) -> tuple[int, int]:
        """For uint64 and float64, each of which takes the room of two numbers."""
        return self.add(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).view("<f4"))

    def add_narrow(self, values: Array) -> tuple[int, int, int]:
        """For numbers of at least 0: where they start, how many they are, and the bytes that each takes."""
        width = np.min_scalar_type(int(min(values.max(initial=0), 2**16))).itemsize
        if width > 2 or (values % 1).any():
            return self.add(values)[0], values.size, 4
        padded = np.append(values, np.zeros(-values.size % 4)).astype(f"<u{width}")
        return self.add(padded.view("<f4"))[0], values.size, width

    def encoded(self) -> str:
        return base64.b64encode(b"".join(self._starts)).decode()
