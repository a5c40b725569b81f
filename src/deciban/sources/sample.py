"""A bounded random sample of a stream's rows, taken as they go by."""

import numpy as np
import polars as pl

from deciban.sources.stream import TableStream, stacked

_MOST_BYTES = 64 * 2**20


class RowSample:
    """Of the stream's latest pass, in its order. All of the rows, if they are few."""

    def __init__(self, size: int, stream: TableStream) -> None:
        self._size, self._stream = size, stream
        self._frames: list[pl.DataFrame] = []
        stream.watchers.append(self._watch)

    def _watch(self, frame: pl.DataFrame) -> None:
        if not self._stream.n_rows:  # A pass begins.
            self._frames, self._rate, self._random = [], 1.0, np.random.default_rng(0)
        self._frames.append(self._thinned(frame, self._rate))
        rows, size = sum(map(len, self._frames)), sum(frame.estimated_size() for frame in self._frames)
        if (excess := max(rows / self._size, size / _MOST_BYTES)) > 2:
            self._frames = [self._thinned(stacked(self._frames), 1 / excess)]
            self._rate /= excess

    def _thinned(self, frame: pl.DataFrame, rate: float) -> pl.DataFrame:
        return frame if rate >= 1 else frame[np.flatnonzero(self._random.random(len(frame)) < rate)]

    def frame(self) -> pl.DataFrame:
        if not self._frames:
            self._stream.run(lambda stream: sum(1 for _ in stream))
        whole = stacked(self._frames)
        return self._thinned(whole, self._size / max(len(whole), 1))
