"""The page's long arrays of numbers, as one run of float32."""

import base64

import numpy as np

from deciban.runtime.arrays import Array


class Blob:
    def __init__(self) -> None:
        self._arrays: list[bytes] = []
        self._size = 0

    def add(self, values: Array) -> tuple[int, int]:
        """Where the values start and end."""
        with np.errstate(over="ignore"):
            self._arrays.append(np.ascontiguousarray(values, "<f4").tobytes())
        self._size += values.size
        return self._size - values.size, self._size

    def add_wide(self, values: Array) -> tuple[int, int]:
        """For uint64 and float64, each of which takes the room of two numbers."""
        return self.add(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).view("<f4"))

    def encoded(self) -> str:
        return base64.b64encode(b"".join(self._arrays)).decode()
