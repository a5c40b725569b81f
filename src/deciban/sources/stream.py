"""The user's files as typed batches of rows.

Types rest on the whole column, yet a clean file is read once: each block is read as the rows so far
suggest. Only where a later block overturns that is the whole surveyed, and the job begun again.
A column that has held only plain numbers is parsed by the reader itself.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeVar

import polars as pl

from deciban.columns.batch import Batch
from deciban.columns.intake import as_batch
from deciban.columns.values.cells import Cells
from deciban.columns.values.readings import Conventions, Reading
from deciban.columns.values.spellings import Repeats
from deciban.runtime.errors import DecibanError, warn
from deciban.sources import limits
from deciban.sources.ahead import Begun, read_ahead
from deciban.sources.alignment import PREDICTION, Alignment
from deciban.sources.block import Block
from deciban.sources.options import Expected, ReadContext, ReadOptions
from deciban.sources.parts import find_parts
from deciban.sources.strays import Strays
from deciban.sources.survey import Survey

T = TypeVar("T")

_MARKERS = Reading("missing")  # All of a column's cells so far are such as "none", which may be a level.
_KEPT_BYTES = 64 * limits.MB  # Data no larger than this is read once, however often it is iterated.


class Retyped(DecibanError):
    """Rows already handed out were read in a way that later rows proved wrong."""


class TypedBlock(NamedTuple):
    typed: pl.DataFrame
    block: Block
    readings: dict[str, Reading]
    levels: dict[str, Repeats]  # Of those categories whose repeats are known.

    def batch(self) -> Batch:
        """As `typed`, with no need to number those categories again."""
        batch = as_batch(self.typed)
        for name, (codes, levels) in self.levels.items():
            if len(set(values := levels.to_list())) == len(values):
                batch.column(name).memo("distinct", partial(tuple, (codes, values)))
        return batch


def stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """End to end. Vectors that some files hold as text are written so in all."""
    if len(frames) == 1:
        return frames[0]
    texts = {name for frame in frames for name, dtype in frame.schema.items() if dtype == pl.String}
    alike = (
        frame.with_columns(
            pl.format(
                "[{}]", pl.col(name).cast(pl.List(pl.String)).list.join(", ", ignore_nulls=False)
            ).alias(name)
            for name, dtype in frame.schema.items()
            if name in texts and isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_float()
        )
        for frame in frames
    )
    try:
        return pl.concat(alike, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise DecibanError(f"a column's type differs between places ({cause}); make it one") from error


class TableStream:
    """Iterates Polars frames, afresh each time. Use it through `run`, or `read`."""

    def __init__(
        self,
        arguments: Sequence[str],
        options: ReadOptions,
        expected: Expected,
        tell: Callable[[str], None] = warn,
    ) -> None:
        self.context = ReadContext(options, expected)
        self.alignment = Alignment(find_parts(arguments, self.context), self.context)
        self.inputs = [source for part in self.alignment.parts for source in part.inputs]
        self.n_rows = 0  # So far, in the latest pass.
        self.watchers: list[Callable[[pl.DataFrame], None]] = []
        self._tell = tell
        self._has_json = any("json" in part.format for part in self.alignment.parts)
        self._irreversible = False  # Whether the job writes as it goes, and so can't be begun again.
        self.separator: str | None = None
        self.readings: dict[str, Reading] = {}  # As of the latest block.
        self._reported: set[str] = set()
        self._settled: dict[str, Reading] | None = None
        self._kept: list[TypedBlock] | None = None
        self._begun: Begun[TypedBlock] | None = None

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return (rows.typed for rows in self.rows())

    def table_batches(self) -> Iterator[Batch]:
        """For a model. What the whole file shows to be words must not be typed again from one batch."""
        for rows in self.rows():
            batch = rows.batch()
            for name in batch.names:
                if rows.readings.get(name, _MARKERS) != _MARKERS:
                    batch.column(name).as_categorical()
            yield batch

    def run(self, job: Callable[["TableStream"], T], again: bool = True) -> T:
        """`job(self)`, and once more if the types changed under it. A failed job must leave no trace.

        For a job that can't be begun `again`, no row is handed out in a style that is only a guess.
        """
        before, self._irreversible = self._irreversible, not again
        try:
            return job(self)
        except Retyped:
            return job(self)
        finally:
            self._irreversible = before
            self._report()

    def read(self) -> pl.DataFrame:
        frames, self.context.gathers = [], True
        for typed, readings in self.run(lambda _: [(rows.typed, rows.readings) for rows in self.rows()]):
            # Beside numbers or dates that came later, "none" is a blank.
            blank = [name for name in typed.columns if readings.get(name) == _MARKERS != self.readings[name]]
            frames.append(typed.with_columns(**dict.fromkeys(blank)) if blank else typed)
        return stacked(frames)

    @property
    def target(self) -> str:
        """The name that the label's column has in the frames."""
        return self._name_of(self.context.expected.target, "target")

    @property
    def weight(self) -> str | None:
        """The name of the weight's column. A model's own may be absent; then each row counts once."""
        role = self.context.expected.weight
        if role is None or (self.context.expected.from_model and not self._column_for(role)):
            return None
        return self._name_of(role, "weight")

    def fill_column(self) -> str:
        """The name that the label's column has in the files, or should have."""
        role = self.context.expected.target
        column = self._column_for(role)
        return column if column and column != PREDICTION else role or PREDICTION

    def _column_for(self, role: str | None) -> str | None:
        if not self.alignment.columns:
            self.run(lambda _: list(islice(self._pass(), 2)))
        return self.alignment.column_for(role)

    def _name_of(self, role: str | None, option: str) -> str:
        if (column := self._column_for(role)) is None:
            raise self.alignment.missing(role, option)
        if column == PREDICTION != role:
            self.context.note(f"the data has no column {role!r}, so the labels were taken from {column!r}")
        return role if role and self.context.expected.from_model else column

    @property
    def conventions(self) -> Conventions:
        """How the data was written, for the model that is trained on it."""
        before = self.alignment.columns[: self.alignment.columns.index(self.target)]
        place = len(set(before) - {self.weight, self.context.row_numbers})
        return Conventions(self.readings, self.separator, place).particular()

    @property
    def share_read(self) -> float:
        size = sum(source.size for source in self.inputs)
        return sum(source.position for source in self.inputs) / max(size, 1)

    def rows(self) -> Iterator[TypedBlock]:
        self.n_rows = 0
        for source in self.inputs:
            source.position = 0
        for rows in self._kept or read_ahead(self._pass()):
            for watch in self.watchers:
                watch(rows.typed)
            self.n_rows += len(rows.typed)
            yield rows
        self._report()

    def _pass(self) -> Iterator[TypedBlock]:
        """A look at the first rows, as for the columns' names, is the start of the next pass."""
        if self._begun is None or self._begun.is_spent or self._irreversible:
            self._begun = Begun(self._typed())
        return iter(self._begun)

    def surveyed(self, everything: bool = False, hopeful: bool = True) -> Survey:
        """While `hopeful`, plain numbers are parsed early. If one's column then changes, all is reread."""
        survey, parsed = Survey(self.alignment, self.context, everything), set[str]()
        self.context.plain, self._begun = {}, None
        blocks = (rows.block.as_written() for rows in self._kept) if self._kept else iter(self.alignment)
        for block in read_ahead(blocks):
            survey.add(block)
            if hopeful and block.separator and not self._kept:
                survey.mark_plain_columns(survey.readings(), even_ambiguous=False)
                if not parsed <= self.context.plain.keys():
                    return self.surveyed(everything, hopeful=False)
                parsed.update(self.context.plain)
        self.context.plain = {}
        return survey

    def settle(self, hopeful: bool = True) -> dict[str, Reading]:
        """Read everything once now, so that the columns and their types can't change later."""
        if self._settled is None:
            survey = self.surveyed(hopeful=hopeful)
            survey.report(readings := survey.readings())
            survey.mark_plain_columns(readings, even_ambiguous=True)
            self._settled = readings
        return self._settled

    def _start(self) -> tuple[Survey, dict[str, Reading]]:
        """What a pass begins with: the census so far, and the readings that rows have been given in."""
        return Survey(self.alignment, self.context), {}

    def _typed(self) -> Iterator[TypedBlock]:
        (survey, used), strays = self._start(), Strays()
        kept: list[TypedBlock] | None = []
        size, outdated = 0, False
        if self._settled is None:
            self.context.plain = {}
        for block in read_ahead(iter(self.alignment)):
            cells = survey.add(block) if self._settled is None else survey.cells(block)
            readings = survey.readings() if self._settled is None else self._settled
            unsettled = Reading("ambiguous") in readings.values()
            if unsettled or _contradicted(used, readings) or (self._irreversible and survey.ambiguities):
                outdated = outdated or bool(used and self._settled is None)
                readings = self.settle(hopeful=not _contradicted(used, readings))
                if name := _contradicted(used, readings):
                    change = f"column {name!r} is written otherwise than in the rows before"
                    if not self._irreversible:
                        raise Retyped(f"{block.place(0)} on: {change}; write it one way throughout")
                    remedy = "to read all of them alike, write to a file with -o"
                    self.context.warn("retyped", f"{block.place(0)} on: {change}; {remedy}")
            if outdated:  # Numbers that were read ahead may have been parsed in the old way.
                cells, self.context.plain = survey.cells(block := block.as_written()), {}
            if self._settled is None:
                # Where a full block leaves 1.234 ambiguous, later ones are unlikely to settle it.
                is_full = bool(used) or not self.context.gathers
                survey.mark_plain_columns(readings, is_full and self.context.expected.wants_labels)
            used, self.readings, self.separator = readings, readings, block.separator
            rows = self._typed_block(block, cells, readings, strays)
            if kept is not None:
                size += 16 * block.frame.width * len(block.frame)
                size += int(block.frame.estimated_size()) if size <= _KEPT_BYTES else 0
                kept = None if kept and size > _KEPT_BYTES else [*kept, rows]
            yield rows
        if self._settled is None:
            survey.report(used)
        self._settled, self._kept = used, kept
        strays.report(self.context)

    def _typed_block(
        self, block: Block, cells: dict[str, Cells], readings: dict[str, Reading], strays: Strays
    ) -> TypedBlock:
        expected, roles = self.context.expected, self.alignment.roles
        label, given = self.alignment.column_for(expected.target), block.frame.to_dict()
        names = list(roles) if expected.from_model else self.alignment.columns
        if (numbers := self.context.row_numbers) in names and numbers not in roles:
            self.context.note("the unnamed first column only numbers the rows, so it was left out")
            names = [name for name in names if name != numbers]
        # To a model a blank can be evidence, and an absent column never is. In JSON an absent key is a blank.
        if not self._has_json and any(name in given and roles.get(name) != expected.target for name in names):
            names = [name for name in names if name in given or name == label]
        for name, column in cells.items():
            given[name] = column.read(Reading("category") if readings[name] == _MARKERS else readings[name])
            strays.add(name, readings[name], column, given[name], block)
        blank = pl.repeat(None, len(block.frame), eager=True)
        columns = {roles[name] if expected.from_model else name: given.get(name, blank) for name in names}
        if not expected.wants_labels:  # So that the model doesn't warn of a column that it never uses.
            columns.pop(expected.target or "", None)
            columns |= {name: blank for name in expected.unused if name not in columns}
        found = {roles.get(n, "") if expected.from_model else n: column.levels for n, column in cells.items()}
        levels = {name: repeats for name, repeats in found.items() if repeats and name in columns}
        return TypedBlock(pl.DataFrame(columns), block, readings, levels)

    def _report(self) -> None:
        for say, messages in ((self._tell, self.context.notes), (warn, self.context.warnings.values())):
            for message in [message for message in list(messages) if message not in self._reported]:
                self._reported.add(message)
                say(message)


def _contradicted(used: dict[str, Reading], readings: dict[str, Reading]) -> str | None:
    return next((name for name, earlier in used.items() if not readings[name].follows(earlier)), None)
