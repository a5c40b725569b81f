"""Pieces of the data that other processes read for themselves, all in the same way.

The types come from the start of the data. A shard that has anything to say against them, or to warn of,
gives up; the data is then read through once here, and the job begun again with the types settled.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

from deciban.columns.batch import Batch
from deciban.columns.values.census import Census
from deciban.columns.values.readings import Reading
from deciban.runtime.errors import DecibanError
from deciban.sources import limits
from deciban.sources.formats.columnar import row_count
from deciban.sources.formats.delimited import can_be_cut
from deciban.sources.options import Expected, ReadOptions
from deciban.sources.parts import Part
from deciban.sources.stream import Retyped, TableStream
from deciban.sources.survey import Survey

_SHARD_BYTES = 128 * limits.MB


@dataclass(frozen=True)
class Shard:
    """`span` is of a text file's bytes, or of a Parquet file's rows."""

    path: str
    span: tuple[int, int] | None
    options: ReadOptions
    expected: dict[str, Any]
    columns: list[str]
    roles: dict[str, str]
    readings: dict[str, Reading]
    censuses: dict[str, Census] | None  # What the readings rest on, unless they are settled.

    def table_batches(self) -> Iterator[Batch]:
        try:
            yield from _ShardStream(self).table_batches()
        except DecibanError as error:
            if self.censuses is None:
                raise
            raise Retyped(str(error)) from error


class _ShardStream(TableStream):
    def __init__(self, shard: Shard) -> None:
        super().__init__([shard.path], shard.options, Expected(**shard.expected))
        self._shard = shard
        self.alignment.columns, self.alignment.roles = shard.columns, shard.roles
        if shard.span:
            (part,) = self.alignment.parts
            self.alignment.parts = [replace(part, read=partial(part.read, span=shard.span))]  # type: ignore[call-arg]
        if shard.censuses is None:
            self._settled = shard.readings

    def _start(self) -> tuple[Survey, dict[str, Reading]]:
        survey = Survey(self.alignment, self.context)
        survey.censuses.update(copy.deepcopy(self._shard.censuses or {}))
        return survey, self._shard.readings

    def settle(self) -> dict[str, Reading]:
        raise Retyped(f"{self._shard.path} is written otherwise than the start of the data")

    def _report(self) -> None:
        if self.context.warnings and self._shard.censuses is not None:
            self.settle()


def shards_of(stream: TableStream, settled: bool = False) -> list[Shard]:
    """One for each file, and several for a large one. `settled` reads all of the data first."""
    parts = stream.alignment.parts
    if any(source.piped for source in stream.inputs) or any(part.format == "documents" for part in parts):
        raise DecibanError(
            "a cluster reads the files for itself; name table files that every worker can open"
        )
    survey = Survey(stream.alignment, stream.context)
    stream.context.plain = {}
    survey.add(next(iter(stream.alignment)))
    readings = survey.readings()
    if settled := settled or any(r.kind in ("empty", "missing", "ambiguous") for r in readings.values()):
        stream.run(lambda rows: sum(1 for _ in rows))
        readings = stream.settle()
    stream.readings, stream.separator = readings, survey.separator
    expected = stream.context.expected
    known = {"kinds": dict(expected.kinds), "target": expected.target, "weight": expected.weight}
    shared = stream.context.options, known, stream.alignment.columns, stream.alignment.roles, readings
    return [
        Shard(str(part.inputs[0].path.resolve()), span, *shared, None if settled else dict(survey.censuses))
        for part in parts
        for span in _spans(part, stream, settled)
    ]


def _spans(part: Part, stream: TableStream, settled: bool) -> list[tuple[int, int] | None]:
    source = part.inputs[0]
    pieces = -(-source.size // _SHARD_BYTES)
    if pieces > 1 and part.format == "columnar":
        size = row_count(source)
    elif pieces > 1 and part.format == "delimited" and not settled and can_be_cut(source, stream.context):
        size = source.size  # Only a first try is cut, for a cut may prove to lie inside quotes.
    else:
        return [None]
    return list(pairwise(size * piece // pieces for piece in range(pieces + 1)))
