"""When two values, or two column names, are the same one."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any
from unicodedata import is_normalized

import numpy as np

from deciban.runtime.caching import Caching

_WHOLE_WITH_POINT = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
_UNTIDY = ("| ", " |", "|'", "|=", ".0")  # In values that have bars between them.
_WITH_NAN = float, np.floating, np.datetime64, np.timedelta64
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?")


def is_blank(value: object) -> bool:
    """None, NaN, NaT, pandas' NA, or a string of nothing but space."""
    if isinstance(value, str):
        return not value or value.isspace()
    if isinstance(value, _WITH_NAN):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def level_name(value: Any) -> str | None:
    """The spelling under which a category is counted, or None for a blank.

    >>> [level_name(value) for value in (1, 1.0, "1.0", "01", "1.10", True, " ")]
    ['1', '1', '1', '01', '1.10', 'true', None]
    """
    if is_blank(value):
        return None
    if isinstance(value, str):
        whole = value[-1] == "0" and _WHOLE_WITH_POINT.fullmatch(value)
        return whole[1] if whole else str(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return str(int(value)) if value.is_integer() else None if np.isinf(value) else str(value)
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)


def level_names(values: Iterable[Any]) -> list[str | None]:
    """`level_name` of each, quicker for the usual strings and whole numbers."""
    return [
        value
        if type(value) is str and value.strip() and (value[-1] != "0" or "." not in value)
        else str(value)
        if type(value) is int
        else level_name(value)
        for value in values
    ]


def are_tidy(values: list[Any]) -> bool:
    """A quick test, of all at once, that each is None or a string that no reading would respell.

    >>> are_tidy(["red", None, "1.5"]), are_tidy(["red "]), are_tidy(["1.0"]), are_tidy(["red", ""])
    (True, False, False, False)
    """
    try:
        text = "|" + "|".join(words := list(filter(None, values))) + "|"
    except TypeError:
        return False
    plain = text.isprintable() and is_normalized("NFC", text) and not any(map(text.__contains__, _UNTIDY))
    return plain and len(words) + (None in values) == len(values)


@lru_cache(1 << 13)  # Every batch looks up its new categories, and many of them recur.
def loose(spelling: str) -> str:
    """What is left without case, padding and the way a number is written.

    >>> loose(" Red "), loose("1.50") == loose("1.5"), loose("007") == loose("7")
    ('red', True, True)
    """
    bare = " ".join(spelling.split()).casefold()
    return repr(float(bare)) if len(bare) < 16 and _NUMBER.fullmatch(bare) else bare


class Lookup(Caching):
    """Finds a spelling among known ones: exactly, or else loosely where that is unambiguous."""

    def __init__(self, known: Iterable[str]) -> None:
        self.exact = {spelling: place for place, spelling in enumerate(known)}

    def find(self, spelling: str) -> int:
        """The spelling's place, or -1."""
        place = self.exact.get(spelling)
        return self.loose.get(loose(spelling), -1) if place is None else place

    def find_all(self, spellings: Sequence[str | None], blank: int) -> list[int]:
        """`find` of each, with `blank` for None. Codes can bring thousands of new spellings at once."""
        get: Any = self.exact.get
        places = list(map(get, spellings))
        if None in places:
            for at in [at for at, place in enumerate(places) if place is None]:
                spelling = spellings[at]
                places[at] = blank if spelling is None else self.loose.get(loose(spelling), -1)
        return places

    def add(self, spelling: str) -> None:
        """A new spelling, in the next place."""
        key, place = loose(spelling), len(self.exact)
        self.loose[key] = -1 if key in self.loose else place
        self.exact[spelling] = place

    @cached_property
    def loose(self) -> dict[str, int]:
        """The place for each loose spelling, or -1 where several share it."""
        places: dict[str, int] = {}
        for spelling, place in self.exact.items():
            key = loose(spelling)
            places[key] = -1 if key in places else place
        return places


def match_names(given: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """For each given column name that stands for a known one, that known name. Exact matches come first.

    >>> match_names(["AGE ", "Sex", "sex", "other"], ["age", "sex"])
    {'sex': 'sex', 'AGE ': 'age'}
    """
    given, known = list(given), list(known)
    lookup = Lookup(known)
    matches = {name: name for name in given if name in lookup.exact}
    taken = set(matches)
    for name in given:
        if name not in matches and (place := lookup.find(name)) >= 0 and known[place] not in taken:
            matches[name] = known[place]
            taken.add(known[place])
    return matches
