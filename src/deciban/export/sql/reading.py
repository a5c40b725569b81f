"""Reading columns in SQL as the model does: as numbers, categories, parts of dates and bins."""

from collections.abc import Callable, Hashable, Sequence

from sqlglot import exp

from deciban.columns.column import TRUTHS
from deciban.columns.dates import DAY, MONTHS, WEEKDAYS
from deciban.columns.spelling import Lookup, level_name, loose
from deciban.export.sql.dialects import SOURCE, Dialect, Step
from deciban.export.sql.nodes import Node, by_range, case, identifier
from deciban.model.schema import Schema
from deciban.scorecard.axes import Axis

_PREFIX = "_deciban_"
_LARGEST = 1.79e308
_DIGITS = 15  # As many as a double holds.


class Steps:
    """Named values, each worked out once, in the first step where all that it needs is there."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._names: dict[Hashable, str] = {}
        self._step_of: dict[str, int] = {}

    def value(self, key: Hashable, make: Callable[[], Node]) -> Node:
        if key not in self._names:
            formula = make()
            needs = [
                self._step_of.get(column.name, -1)
                for column in formula.find_all(exp.Column)
                if not column.table
            ]
            name = self._names[key] = f"{_PREFIX}{len(self._names)}"
            step = self._step_of[name] = max(needs, default=-1) + 1
            self.steps += [{} for _ in range(step + 1 - len(self.steps))]
            self.steps[step][name] = formula
        return exp.column(self._names[key])

    def last(self, formulas: Sequence[Node]) -> list[Step]:
        return [*self.steps, {f"{_PREFIX}answer_{place}": value for place, value in enumerate(formulas)}]


class ColumnReader:
    def __init__(self, schema: Schema, dialect: Dialect, steps: Steps) -> None:
        self._schema, self._dialect, self._sql, self._value = schema, dialect, dialect.sql, steps.value
        self.asked: Node | None = None

    def _raw(self, name: str) -> Node:
        return exp.Column(this=identifier(name), table=exp.to_identifier(SOURCE))

    def number(self, name: str) -> Node:
        """NULL for a blank, NaN or infinity."""
        if name in self._schema.derived:
            date, part = self._schema.derived[name]
            seconds, hour = self._seconds(date), "FLOOR(x / 3600) - 24 * FLOOR(x / day)"
            return (
                seconds
                if part == "trend"
                else self._value(("hour", date), lambda: self._sql(hour, x=seconds, day=DAY))
            )

        def make() -> Node:
            if self._schema.columns[name].kind != "boolean":
                number = self._sql(self._dialect.number, x=self._raw(name))
            else:
                written = self._sql(self._dialect.number_in_text, x=self._text(name))
                number = case(TRUTHS.items(), written, self._loose(name))
            return self._sql("CASE WHEN ABS(x) < largest THEN x END", x=number, largest=_LARGEST)

        return self._value(("number", name), make)

    def _seconds(self, name: str) -> Node:
        """On the local clock: a time zone is cut off."""
        clock = "SUBSTRING(TRIM(x), 1, CASE WHEN SUBSTRING(TRIM(x), 17, 1) = ':' THEN 19 ELSE 16 END)"
        written = self._value(("clock", name), lambda: self._sql(clock, x=self._text(name)))
        return self._value(("seconds", name), lambda: self._sql(self._dialect.seconds, x=written))

    def _text(self, name: str) -> Node:
        if name not in self._schema.derived:
            return self._value(("text", name), lambda: self._sql(self._dialect.text, x=self._raw(name)))
        date, part = self._schema.derived[name]

        def make() -> Node:
            seconds = self._seconds(date)
            if part == "month":
                month = self._sql(
                    "CASE WHEN s IS NOT NULL THEN SUBSTRING(TRIM(x), 6, 2) END", s=seconds, x=self._text(date)
                )
                return case(((f"{n:02}", text) for n, text in enumerate(MONTHS, 1)), None, month)
            if part == "weekday":
                day = self._sql(
                    "FLOOR(x / day) + 3 - 7 * FLOOR((FLOOR(x / day) + 3) / 7)", x=seconds, day=DAY
                )
                return case(enumerate(WEEKDAYS), None, day)
            return self._sql("CAST(CAST(x AS BIGINT) AS TEXT)", x=self.number(name))

        return self._value(("text", name), make)

    def _loose(self, name: str) -> Node:
        return self._value(
            ("loose", name), lambda: self._sql(f"LOWER({self._dialect.squeezed})", x=self._text(name))
        )

    def _place(self, name: str, levels: tuple[str, ...]) -> Node:
        """Among the levels; then one place for a blank, and one for a new value."""
        lookup, find = Lookup(levels), self._dialect.find
        exact = dict(lookup.exact)
        # Without case or padding. A database may lower only ASCII, so that spelling is listed too.
        words: dict[str, int] = {}
        numbers: dict[float, int] = {}
        alike: dict[str, list[int]] = {}
        for place, level in enumerate(levels):
            alike.setdefault(loose(level), []).append(place)
        for spelling, (place, *others) in alike.items():
            level, number = " ".join(levels[place].split()), _as_number(spelling)
            if others or (number is not None and level.lstrip("-").isdigit() and len(level) > _DIGITS):
                exact = {f"{levels[p]}.0": p for p in (place, *others) if _is_whole(levels[p])} | exact
            elif number is not None:
                numbers[number] = place
                if (
                    level_name(number) == levels[place]
                ):  # It is found as a number, so needn't be listed twice.
                    del exact[levels[place]]
            else:
                words |= dict.fromkeys([spelling, level.lower(), level.encode().lower().decode()], place)
        for truth, digit in self._dialect.truths.items():
            if truth in words and float(digit) not in numbers:
                words[digit] = words[truth]
        text, bare = self._text(name), self._loose(name)
        tries = [find(key, known) for key, known in ((text, exact), (bare, words)) if known]
        if numbers:
            written = self._value(("written", name), lambda: self._sql(self._dialect.number_in_text, x=text))
            tries.append(find(written, numbers))
        # A database writes a float's NaN and infinity as words, which the model takes for blanks.
        blank = "x IS NULL OR x = ''" + " OR x IN ('nan', 'inf', '-inf', 'infinity', '-infinity')" * bool(
            numbers
        )
        rest = self._sql(f"CASE WHEN {blank} THEN n ELSE n + 1 END", x=bare, n=len(levels))
        return exp.Coalesce(this=tries[0], expressions=[*tries[1:], rest]) if tries else rest

    def is_blank(self, axis: Axis) -> Node:
        if axis.cuts is not None:
            return self._sql("x IS NULL", x=self.number(axis.column))
        return self._sql("x = n", x=self._among(axis), n=len(axis.levels or ()))

    def _among(self, axis: Axis) -> Node:
        levels = tuple(axis.levels or ())
        return self._value(("place", axis.column, levels), lambda: self._place(axis.column, levels))

    def bin(self, axis: Axis) -> Node:
        """A blank is left out where `asked` is 0."""
        found = self._bin(axis)
        if not axis.has_blank or self.asked is None:
            return found
        template, ends = (
            "CASE WHEN b = n AND asked = 0 THEN n + 1 ELSE b END",
            {"n": axis.n_filled, "asked": self.asked},
        )
        return self._value(("asked", found.name), lambda: self._sql(template, b=found, **ends))

    def _bin(self, axis: Axis) -> Node:
        name = axis.column
        if axis.cuts is not None:
            cuts, number = axis.cuts.tolist(), self.number(name)
            blank = self.is_blank(axis), axis.n_filled
            return self._value(
                ("range", name, *cuts), lambda: case([blank], by_range(number, cuts, range(len(cuts) + 1)))
            )
        levels, place = tuple(axis.levels or ()), self._among(axis)
        bins = [*axis.bins_of_levels([*levels, None]).tolist(), axis.unlisted_bin]
        if bins == list(range(len(bins))):
            return place
        return self._value(("bin", name, levels, *bins), lambda: self._dialect.item(bins, place))


def _as_number(spelling: str) -> float | None:
    try:
        return (
            float(spelling) if repr(float(spelling)) == spelling and abs(float(spelling)) < _LARGEST else None
        )
    except ValueError:
        return None


def _is_whole(level: str) -> bool:
    digits = level.removeprefix("-")
    return digits.isascii() and digits.isdigit() and (digits == "0" or digits[0] != "0")
