"""Choosing how to read each column, from its census and from what is expected of it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from deciban.columns.kinds import Kind
from deciban.columns.spelling import Lookup, level_name
from deciban.sources.options import CHOICES, Context
from deciban.sources.values.census import Census, Fit
from deciban.sources.values.readings import Blank, Date, Number, Prose, Reading, Truth, Unsettled, Words
from deciban.sources.values.words import CODE, MISSING, NO_VALUE, PLACE_CODE, PLAIN_TRUTHS, TRUTHS

_DECIMAL = re.compile(r"[-+]?[0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]{1,2})?")
_QUESTIONS = {
    "decimal": "may have a decimal mark or a thousands separator",
    "dates": "may have the day or the month first",
}


class Chooser:
    """A style that a column leaves open is settled by the user, its neighbours, or the training file."""

    def __init__(
        self,
        censuses: Mapping[str, Census],
        context: Context,
        separator: str | None,
        roles: Mapping[str, str],
    ) -> None:
        self._roles = roles
        self._censuses = censuses
        self._options = context.options
        self._expected = context.expected
        self.notes: list[str] = []
        self._separator = separator
        self.guessed = False  # A style was taken from outside its column, where later rows may yet show it.

    def reading(self, name: str, kind: Kind | None) -> Reading:
        census = self._censuses[name]
        if kind is None:
            return self._inferred(name, census)
        if kind == "number":
            return Truth() if census.truths > max(census.numbers.read) else self._number(name, census)
        if kind == "date":
            return self._date(name, census, known=True)
        if kind == "category":
            decimal_comma = census.numbers.style == 1 and census.numbers.holds(census.present)
            levels = self._expected.levels(self._roles[name])
            return Number(",") if decimal_comma and not any("," in v for v in levels) else self._levels(name)
        return Truth() if kind == "boolean" else Prose() if kind == "text" else Reading()

    def labels(self, name: str) -> Reading:
        """Spellings of one label are joined: under the model's, or else under the commonest."""
        census = self._censuses[name]
        classes = [str(level_name(label)) for label in self._expected.classes]
        if not classes and (fraction := _fraction_among(census.labels)):
            return Unsettled(
                f"column {name!r} is continuous ({fraction}); put its values in bins, to make classes"
            )
        real = _real_words(census) | (set(classes) & {*MISSING, "NA"})
        known, spellings = Lookup(classes), defaultdict(list)
        renames: dict[str, str] = {}
        for label in sorted(census.labels, key=lambda label: (-census.labels[label], label)):
            spelling = str(level_name(label))
            if spelling in known.exact or (label in (*MISSING, "NA") and label not in real):
                continue
            if not self._options.exact_labels and (place := known.find(spelling)) >= 0:
                renames[label] = classes[place]
            else:
                spellings[
                    label if self._options.exact_labels else " ".join(spelling.casefold().split())
                ].append(label)
        renames |= {other: first for first, *others in spellings.values() for other in others}
        return Words(frozenset(real), tuple(sorted(renames.items())))

    def _inferred(self, name: str, census: Census) -> Reading:
        if not census.present:
            return Blank(marked=census.filled > 0)
        if census.numbers.holds(census.present) and not census.coded:
            return self._number(name, census)
        if census.dates.holds(census.present):
            return self._date(name, census)
        if _holds_truths(census):
            return Truth()
        return Words(frozenset(_real_words(census)))

    def _levels(self, name: str) -> Words:
        levels = self._expected.levels(self._roles[name])
        if not levels:
            return Words(frozenset(_real_words(self._censuses[name])))
        by_truth = {TRUTHS.get(level.lower()): level for level in levels}
        two = len(levels) == 2 and set(by_truth) == {False, True}
        real = frozenset({*MISSING, "NA"}.intersection(levels))
        return Words(real, truths=(by_truth[False], by_truth[True]) if two else None)

    def _number(self, name: str, census: Census) -> Reading:
        fit, style = census.numbers, census.numbers.style
        if style is None and fit.two_faced:
            # 1.234 is how programs write, and so is "1,234" in a file that has commas between its cells.
            usual = 0 if "," not in fit.two_faced[0] or self._separator == "," else None
            style = self._settled(name, fit, "decimal", self._file_styles[0], usual)
            if style is None:
                return self._unsettled(name, fit, "decimal")
        return Number(
            None if style is None else ".,"[style], whole=not (census.fractional or census.overlong)
        )

    def _date(self, name: str, census: Census, known: bool = False) -> Reading:
        style = census.dates.style
        if style is None and census.dates.two_faced:
            style = self._settled(name, census.dates, "dates", self._file_styles[1], None)
            if style is None:
                return self._unsettled(name, census.dates, "dates")
        return Date(
            month_first=None if style is None else style == 1, timed=known or census.timed, numbered=known
        )

    def _settled(
        self, name: str, fit: Fit, option: str, elsewhere: set[int], usual: int | None
    ) -> int | None:
        self.guessed = True
        if chosen := getattr(self._options, option):
            return CHOICES[option].index(chosen)
        if len(elsewhere) == 1:
            return min(elsewhere)
        trained, (cell, _) = self._expected.styles, fit.two_faced or ("", "")
        # Another separator means another program. And programs write 1.234 everywhere but between semicolons.
        alike = trained.get("separator") == self._separator and ("," in cell or self._separator == ";")
        if trained.get(option) not in CHOICES[option] or not (alike or option == "dates"):
            return usual
        style = CHOICES[option].index(trained[option])
        if style != usual:
            setting = self._options.spell(option, trained[option])
            self.notes.append(f"{cell!r} in column {name!r} was read as in training, with {setting}")
        return style

    @cached_property
    def _file_styles(self) -> list[set[int]]:
        """The styles of numbers, and of dates, that some column shows beyond doubt."""
        fits = [(census.present, census.numbers, census.dates) for census in self._censuses.values()]
        return [
            {
                fit.style
                for present, *both in fits
                if (fit := both[which]).style is not None and fit.holds(present)
            }
            for which in (0, 1)
        ]

    def _unsettled(self, name: str, fit: Fit, option: str) -> Unsettled:
        cell, place = fit.two_faced or ("", "")
        remedy = self._options.spell(option, *CHOICES[option])
        return Unsettled(f"{place}: {cell!r} in column {name!r} {_QUESTIONS[option]}; give {remedy}")


def _fraction_among(labels: Iterable[str]) -> str | None:
    """A label such as 2.5, if nearly all of them are numbers."""
    present = [label for label in labels if label.lower() not in NO_VALUE]
    numbers = [label for label in present if _DECIMAL.fullmatch(label)]
    fractions = [label for label in numbers if float(label.replace(",", ".")) % 1]
    return min(fractions) if fractions and len(numbers) > 0.9 * len(present) else None


def _holds_truths(census: Census) -> bool:
    """True and false, or a mixture of spellings. A column of just yes and no keeps its own words."""
    strays = census.present - census.truths
    if strays > 0.01 * census.present and not (strays == 1 and census.truths >= 10):
        return False
    words = {word for word in census.words if word.lower() in TRUTHS}
    mixed = len(words) > len({TRUTHS[word.lower()] for word in words}) == 2
    return bool(words) and (all(word.lower() in PLAIN_TRUTHS for word in words) or (mixed and _wordy(words)))


def _wordy(words: set[str]) -> bool:
    """Letters alone, as f, n, t and y, are more likely codes."""
    return any(len(word) > 1 and word.isalpha() for word in words) or {w.lower() for w in words} == {"y", "n"}


def _real_words(census: Census) -> set[str]:
    """Among codes such as DE, US or EMEA, NA is one more."""
    others = [word for word in census.words if word.lower() not in NO_VALUE]
    codes = [word for word in others if CODE.fullmatch(word)]
    only_truths = all(word.lower() in TRUTHS for word in others)
    places = len(codes) >= 0.9 * len(others) and any(map(PLACE_CODE.fullmatch, codes))
    return {"NA"} if places and not only_truths else set()
