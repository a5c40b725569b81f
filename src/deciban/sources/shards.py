"""Pieces of the data that other processes read for themselves, all in the same way.

The types come from the start of the data. A shard that contradicts them, or has a warning, raises `Retyped`.
The data is then read through once here, and the job begun again with the types settled.
"""

import copy
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

from deciban.columns.batch import Batch
from deciban.columns.values.readings import Reading
from deciban.runtime.errors import DecibanError
from deciban.sources import limits
from deciban.sources.block import Span
from deciban.sources.formats.columnar import scanned
from deciban.sources.formats.delimited import can_be_cut
from deciban.sources.parts import Part
from deciban.sources.stream import Retyped, TableStream
from deciban.sources.survey import Survey

_SHARD_BYTES = 128 * limits.MB


class Shard(TableStream):
    """One file of `whole`, or a `span` of a text file's bytes or of a Parquet file's rows.

    `survey` is what the readings of `whole` rest on, or None if they are settled.
    """

    def __init__(self, whole: TableStream, path: Path, span: Span, survey: Survey | None) -> None:
        super().__init__([str(path.absolute())], whole.context.options, whole.context.expected)
        self.alignment.columns, self.alignment.roles = whole.alignment.columns, whole.alignment.roles
        self.readings, self._censuses = whole.readings, survey.censuses if survey else None
        self._settled = None if survey else whole.readings
        if span:
            (part,) = self.alignment.parts
            self.alignment.parts = [part._replace(read=partial(part.read, span=span))]

    def table_batches(self) -> Iterator[Batch]:
        try:  # From a copy, so that no pass leaves rows in a worker's memory, or changes another's census.
            yield from TableStream.table_batches(copy.deepcopy(self))
        except DecibanError as error:
            if self._censuses is None:
                raise
            raise Retyped(str(error)) from error

    def _start(self) -> tuple[Survey, dict[str, Reading]]:
        survey = Survey(self.alignment, self.context)
        survey.censuses.update(self._censuses or {})
        return survey, self.readings

    def settle(self, hopeful: bool = True) -> dict[str, Reading]:
        raise Retyped(f"{self.inputs[0].name} is written otherwise than the start of the data")

    def _report(self) -> None:
        if self.context.warnings and self._censuses is not None:
            self.settle()


def shards_of(stream: TableStream, settled: bool = False) -> list[Shard]:
    """One for each file, and several for a large one. `settled` reads all of the data first."""
    parts = stream.alignment.parts
    if any(source.piped for source in stream.inputs) or any(part.format == "documents" for part in parts):
        raise DecibanError("a cluster reads the files itself; name table files that every worker can open")
    survey = Survey(stream.alignment, stream.context)
    stream.context.plain = {}
    survey.add(next(iter(stream.alignment)))
    stream.readings, stream.separator = survey.readings(), survey.separator
    undecided = any(r.kind in ("empty", "missing", "ambiguous") for r in stream.readings.values())
    if settled := settled or undecided:
        stream.run(lambda rows: sum(1 for _ in rows))
    return [
        Shard(stream, part.inputs[0].path, span, None if settled else survey)
        for part in parts
        for span in _spans(part, stream, settled)
    ]


def _spans(part: Part, stream: TableStream, settled: bool) -> list[Span]:
    source = part.inputs[0]
    pieces = -(-source.size // _SHARD_BYTES)
    if pieces > 1 and part.format == "columnar":
        size = scanned(source)[1]
    elif pieces > 1 and part.format == "delimited" and not settled and can_be_cut(source, stream.context):
        size = source.size  # Only a first try is cut, for a cut may prove to lie inside quotes.
    else:
        return [None]
    return list(pairwise(size * piece // pieces for piece in range(pieces + 1)))
