"""A bounded random sample of a stream's rows, taken as they go by."""

import numpy as np
import polars as pl

from deciban.sources.stream import TableStream

_MOST_BYTES = 64 * 2**20


class RowSample:
    """Of the stream's latest pass, in its order. All of the rows, if they are few."""

    def __init__(self, size: int, stream: TableStream) -> None:
        self._size, self._stream = size, stream
        self._start()
        stream.watchers.append(self._watch)

    def _start(self) -> None:
        self._frames: list[pl.DataFrame] = []
        self._rate = 1.0
        self._random = np.random.default_rng(0)

    def _watch(self, frame: pl.DataFrame) -> None:
        if not self._stream.n_rows:
            self._start()
        self._frames.append(self._thinned(frame, self._rate))
        rows, size = sum(map(len, self._frames)), sum(frame.estimated_size() for frame in self._frames)
        if (excess := max(rows / self._size, size / _MOST_BYTES)) > 2:
            self._frames = [self._thinned(self._joined(), 1 / excess)]
            self._rate /= excess

    def _thinned(self, frame: pl.DataFrame, rate: float) -> pl.DataFrame:
        if rate >= 1:
            return frame
        chosen = self._random.choice(len(frame), self._random.binomial(len(frame), rate), replace=False)
        return frame[np.sort(chosen)]

    def _joined(self) -> pl.DataFrame:
        return pl.concat(self._frames, how="diagonal_relaxed")

    def frame(self) -> pl.DataFrame:
        if not self._frames:
            self._stream.run(lambda stream: sum(1 for _ in stream))
        whole = self._joined()
        return self._thinned(whole, self._size / max(len(whole), 1))


Sample = RowSample
