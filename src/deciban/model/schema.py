"""The columns that a model knows, and fitting a user's table to them."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, Self, get_args

from deciban.columns.batch import SPARSE, TEXT, Batch, Names, positional_names
from deciban.columns.dates import PARTS, Part, date_parts, part_name
from deciban.columns.intake import as_batch
from deciban.columns.kinds import Kind
from deciban.columns.phrases import words_name, words_of
from deciban.columns.spelling import match_names
from deciban.columns.values.readings import STYLES, WANTED, Conventions, Reading
from deciban.columns.values.strings import read_known
from deciban.columns.vectors.cells import Meanings, as_one_vector, is_matrix, meaning_name, with_vectors
from deciban.columns.vectors.embedding import Embedding
from deciban.runtime.caching import Caching
from deciban.runtime.errors import DecibanError, listed, warn
from deciban.tallies.base import State, expect

BY_WORDS = "also by its words"  # The note that marks a category of phrases.


class ColumnInfo(NamedTuple):
    kind: Kind
    family: str  # "ignore" for a column that is left out.
    note: str = ""
    storage: str = ""  # How its first values were held, so that drawn rows can be held the same way.
    held_as: str = ""  # As `Column.held_as`, so that SQL can read a database's types as these were read.


@dataclass(frozen=True)
class Schema(Caching):
    names: Names = ()  # Every column given, in order, blank ones too.
    named: bool = False
    columns: dict[str, ColumnInfo] = field(default_factory=dict)  # Those that have had a value.
    sparse_width: int | None = None
    conventions: Conventions = field(default_factory=Conventions)
    embeddings: dict[str, Embedding] = field(default_factory=dict)  # By their columns of text.

    @property
    def width(self) -> int:
        return self.sparse_width or len(self.names)

    @cached_property
    def used(self) -> list[str]:
        return [name for name in self.names if name in self.columns and self.columns[name].family != "ignore"]

    @cached_property
    def dates(self) -> list[str]:
        return [name for name in self.used if self.columns[name].kind == "date"]

    @cached_property
    def phrases(self) -> list[str]:
        return [name for name in self.used if self.columns[name].note == BY_WORDS]

    @cached_property
    def vectors(self) -> list[str]:
        return [name for name in self.used if self.columns[name].kind == "vector"]

    @cached_property
    def derived(self) -> dict[str, tuple[str, Part | Literal["words", "meaning"]]]:
        """The source of each part of a date, category's words and text's meaning; and which it is."""
        return dict(
            [
                *((part_name(name, part), (name, part)) for name in self.dates for part in PARTS),
                *((words_name(name), (name, "words")) for name in self.phrases),
                *((meaning_name(name), (name, "meaning")) for name in self.embeddings),
            ]
        )

    @property
    def takes_documents(self) -> bool:
        return len(self.names) == 1 and any(info.kind == "text" for info in self.columns.values())

    @cached_property
    def readings(self) -> dict[str, Reading]:
        """How strings are read in each column. One that has only come typed takes its kind's usual way."""
        kinds = {name: self.columns[name].kind for name in self.used}
        usual = {kind: Reading(kind) for kind in (*WANTED, "category")}
        readings = {name: usual[kind] for name, kind in kinds.items() if kind in usual}
        for name, reading in self.conventions.readings.items():
            if reading.kind == "verbatim" or (name in self.columns and name not in kinds):
                readings.pop(name, None)
            else:
                readings[name] = Reading("text") if kinds.get(name) == "text" else reading
        return readings

    def with_conventions(self, conventions: Conventions) -> Self:
        """With these, and the readings that it had of other columns."""
        readings = {**self.conventions.readings, **conventions.readings}
        return replace(self, conventions=conventions._replace(readings=readings))

    def aligned(self, batch: Batch, owner: str, quiet: bool = False) -> Batch:
        """`batch` under this schema's names, its strings read. `owner` names the estimator in messages."""
        renamed = self._renamed(batch, owner, quiet)
        if self.vectors:
            renamed = with_vectors(renamed, self.vectors)
        if batch.matrix is not None or is_documents(batch):
            return renamed
        return read_known(renamed, self.readings, self.conventions)

    def _renamed(self, batch: Batch, owner: str, quiet: bool) -> Batch:
        if batch.names == self.names and (batch.names != (SPARSE,) or self.sparse_width is None):
            return batch
        if self.vectors and len(self.names) == 1:
            if is_matrix(batch := densified(batch) if is_sparse(batch) else batch):
                return as_one_vector(batch, self.names[0])
        elif is_sparse(batch) or self.sparse_width:
            return self._sparse_aligned(batch, owner)
        matches = match_names(batch.names, self.names) if batch.named else {}
        if matches or (batch.n_rows and not batch.names and batch.named):
            batch = batch.renamed(tuple(matches.get(name, name) for name in batch.names))
        elif batch.named and (self.named or len(batch.names) != len(self.names)):
            raise DecibanError(
                f"the table shares no column with the model, which has {listed(self.names)}; "
                f"the table has {listed(batch.names) or 'none'}"
            )
        elif (
            batch.names == (TEXT,)
            and len(texts := [n for n in self.used if self.columns[n].kind == "text"]) == 1
        ):
            batch = batch.renamed((texts[0],))
        else:
            self._check_width(len(batch.names), owner)
            return batch.renamed(self.names)
        if not quiet:
            self.warn_of_absent(batch)
        return batch

    def warn_of_absent(self, given: Container[str]) -> None:
        if absent := [name for name in self.used if name not in given]:
            columns, count = ("columns", "count") if len(absent) > 1 else ("column", "counts")
            warn(f"the table lacks {columns} {listed(absent, 20)}, which {count} as missing")

    def _sparse_aligned(self, batch: Batch, owner: str) -> Batch:
        self._check_width(
            batch.column(SPARSE).values.shape[1] if is_sparse(batch) else len(batch.names), owner
        )
        if not self.sparse_width:
            return densified(batch).renamed(self.names)
        if is_sparse(batch):
            return batch
        from scipy.sparse import csr_array

        return as_batch(csr_array(batch.numbers(batch.names)(slice(None))))

    def _check_width(self, width: int, owner: str) -> None:
        if width != self.width:
            raise DecibanError(
                f"X has {width} features, but {owner} is expecting {self.width} features as input; "
                "columns without names must match the training columns one for one"
            )

    def with_parts(self, batch: Batch) -> Batch:
        for name in self.phrases:
            if name in batch:
                batch = batch.with_columns({words_name(name): words_of(name, batch.column(name))}, name)
        for name in self.dates:
            if name in batch:
                column = batch.column(name)
                parts = column.memo(("parts", name), partial(date_parts, name, column))
                batch = batch.with_columns(parts, source=name)
        for name, embedding in self.embeddings.items():
            if name in batch:
                batch = batch.with_columns(
                    {meaning_name(name): Meanings(batch.column(name), embedding)}, name
                )
        return batch

    def joined(self, other: Self) -> Self:
        """Both schemas' columns. Raises where they disagree on one."""
        if other is self or not self.names or not other.names:
            return self if self.names else other
        if self.sparse_width != other.sparse_width or (
            not (self.named and other.named) and self.width != other.width
        ):
            raise DecibanError(
                f"the models were trained on different columns: {self.width} and {other.width} of them"
            )
        for name, theirs in other.columns.items():
            mine = self.columns.get(name, theirs)
            if mine.family != theirs.family or (
                mine.kind != theirs.kind and {mine.kind, theirs.kind} != {"number", "boolean"}
            ):
                raise DecibanError(
                    f"column {name!r} is {mine.kind} ({mine.family}) in one model and {theirs.kind} "
                    f"({theirs.family}) in the other; give both the same families, or use blank()"
                )
            digests = {each.embeddings.get(name, Embedding("")).digest for each in (self, other)}
            if name in self.columns and len(digests) > 1:
                raise DecibanError(f"the models have different embeddings for column {name!r}")
        names = self.names if self.names == other.names else tuple(dict.fromkeys(self.names + other.names))
        conventions = self.conventions.joined(other.conventions)
        columns, embeddings = other.columns | self.columns, other.embeddings | self.embeddings
        return replace(self, names=names, columns=columns, conventions=conventions, embeddings=embeddings)

    def state(self) -> State:
        return {
            "names": self.names,
            "named": self.named,
            "columns": list(self.columns.items()),
            "sparse_width": self.sparse_width,
            "readings": [[name, *reading[:8]] for name, reading in self.conventions.readings.items()],
            "separator": self.conventions.separator,
            "label_place": self.conventions.label_place,
            "embeddings": list(self.embeddings.items()),
        }

    @classmethod
    def from_state(cls, saved: State) -> Self:
        columns = {name: ColumnInfo(*info) for name, info in saved["columns"]}
        names, width = tuple(saved["names"]), saved["sparse_width"]
        expect(all(isinstance(name, str) for name in names) and set(columns) <= set(names))
        expect(
            all(info.kind in get_args(Kind) and set(map(type, info)) == {str} for info in columns.values())
        )
        expect(width is None or isinstance(width, int))
        readings = {name: _restored_reading(*reading) for name, *reading in saved["readings"]}
        conventions = Conventions(readings, saved["separator"], saved["label_place"])
        expect(isinstance(conventions.separator, str | None) and isinstance(conventions.label_place, int))
        embeddings = {name: Embedding(*embedding) for name, embedding in saved.get("embeddings", ())}
        expect(all(name in columns and each.is_settled() for name, each in embeddings.items()))
        return cls(names, bool(saved["named"]), columns, width, conventions, embeddings)


def _restored_reading(kind: str, style: str | None, *rest: Any) -> Reading:
    reading = Reading(kind, style, *(tuple(part) if isinstance(part, list) else part for part in rest))  # type: ignore[arg-type]
    expect(kind in (*WANTED, "category", "text", "verbatim") and style in (None, *STYLES.get(kind, ())))
    expect(list(map(type, reading[2:])) == list(map(type, Reading()[2:])) and not reading.renames)
    expect(all(isinstance(word, str) for word in (*reading.kept, *reading.truths, *reading.words)))
    expect(len(reading.truths) in (0, 2) and reading.credit in (-1, 0, 1))
    return reading


def is_documents(batch: Batch) -> bool:
    """Whether it is a bare list of texts, which are never taken for anything else."""
    return not batch.named and batch.names == (TEXT,)


def is_sparse(batch: Batch) -> bool:
    return batch.names == (SPARSE,) and batch.column(SPARSE).storage == "counts"


def densified(batch: Batch) -> Batch:
    matrix = batch.column(SPARSE).values
    if matrix.shape[0] * matrix.shape[1] > 2**31:
        raise DecibanError("this sparse matrix is too large for families that need it dense; use multinomial")
    return Batch(positional_names(matrix.shape[1]), {}, batch.n_rows, False, matrix.toarray())
