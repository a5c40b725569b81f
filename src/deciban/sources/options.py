"""What a reader is told: the user's options, and what a model or a command expects of the columns."""

import codecs
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from deciban.columns.kinds import Kind
from deciban.columns.values.readings import STYLES, Conventions
from deciban.runtime.errors import DecibanError, listed

STYLE_OPTIONS = {"number": "decimal", "date": "dates"}
_CHOICES = {"decimal": STYLES["number"], "dates": STYLES["date"], "ragged": ("keep", "skip")}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass
class ReadOptions:
    """`read_table` documents these. None means: see what the file holds."""

    header: bool | None = None
    skip: int = 0
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    ragged: str | None = None
    sheet: str | None = None
    exact_labels: bool = False
    lines: bool = False  # Each line is one text.
    label: str | None = None  # Of every row.
    command_line: bool = False

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise DecibanError(f"{name} must be one of {listed(choices)}, not {getattr(self, name)!r}")
        if self.skip < 0:
            raise DecibanError(f"the number of lines to skip can't be {self.skip}")
        if self.separator is not None:
            self.separator = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(self.separator.encode(errors="replace")) != 1 or self.separator in '"\r\n':
                raise DecibanError(f"a separator is one ASCII character or 'tab', not {self.separator!r}")
        try:
            self.encoding = self.encoding and codecs.lookup(self.encoding).name
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise DecibanError(f"{self.encoding!r} is no encoding; try utf-8, utf-16 or cp1252") from None

    def spell(self, name: str, *values: object) -> str:
        """How this user would set an option, for a message.

        >>> ReadOptions().spell("decimal", ".", ",")
        "decimal='.' or decimal=','"
        >>> ReadOptions(command_line=True).spell("dates", "day-first")
        '--dates day-first'
        """
        if not self.command_line:
            return " or ".join(f"{name}={value!r}" for value in values) or f"{name}="
        flag = "--" + name.replace("_", "-")
        settings = [flag if v is True else f"--no-{name}" if v is False else f"{flag} {v}" for v in values]
        return " or ".join(settings) or flag


@dataclass(frozen=True)
class Expected:
    """Columns that are known before the file is opened. They match loosely.

    With `from_model`, these are a model's columns: they take its names, and no others are kept.
    """

    kinds: Mapping[str, Kind | None] = field(default_factory=dict)
    target: str | None = None
    weight: str | None = None
    from_model: bool = False
    wants_labels: bool = True
    classes: Sequence[Any] = ()
    levels: Callable[[str], Sequence[str]] | None = None  # Of a column of categories.
    unused: Collection[str] = ()  # Those that the model gives no weight.
    trained: Conventions = field(default_factory=Conventions)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.kinds, *filter(None, (self.target, self.weight))]))

    @property
    def text_column(self) -> str | None:
        """The column that a bare document stands for, if the model reads nothing else."""
        used = [name for name, kind in self.kinds.items() if kind not in ("identifier", None)]
        used = [name for name in used if name not in self.unused] or used
        return used[0] if self.from_model and len(used) == 1 and self.kinds[used[0]] == "text" else None


@dataclass
class ReadContext:
    """One reading of some files. Notes say what was detected; warnings, what was left out."""

    options: ReadOptions
    expected: Expected
    notes: dict[str, None] = field(default_factory=dict)
    warnings: dict[object, str] = field(default_factory=dict)
    # Columns of plain numbers so far, which a reader may parse as it goes: their decimal mark, if any.
    plain: dict[str, str | None] = field(default_factory=dict)
    marked: frozenset[str] = frozenset()  # Those of them that have had words such as NA for blanks.
    gathers: bool = False  # All of the rows are to be held as one table, so the sizes of blocks don't matter.
    codelike: bool = False  # One leading zero would turn one of those columns into codes.
    row_numbers: str | None = None  # The unnamed column in which pandas and R write them.

    def note(self, message: str) -> None:
        self.notes[message] = None

    def warn(self, topic: object, message: str) -> None:
        """Only the first on each topic is kept, however often the files are read."""
        self.warnings.setdefault(topic, message)
