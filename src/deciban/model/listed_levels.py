"""Keeping forgotten categories out of the terms whose specs list them.

A category that is dropped from a list is counted from then on like any that the list never had.
"""

from collections.abc import Iterable
from typing import NamedTuple

from deciban.columns.batch import Names
from deciban.tallies.base import Tally
from deciban.terms.base import LevelSets, Term


class Counted(NamedTuple):
    """Those two fields of a model."""

    terms: dict[Names, Term]
    tallies: dict[Names, Tally]

    def held(self, columns: Iterable[str]) -> LevelSets:
        """The categories that have rows."""
        held: LevelSets = {column: set() for column in columns}
        for key, tally in self.tallies.items() if held else ():
            for column in held.keys() & self.terms[key].columns:
                held[column].update(self.terms[key].levels(tally, column))
        return held

    def without(self, gone: dict[Names, LevelSets]) -> "Counted":
        terms, tallies = dict(self.terms), dict(self.tallies)
        for key, levels in gone.items():
            terms[key], tally = terms[key].without_levels(levels, tallies.get(key))
            if tally is not None:
                tallies[key] = tally
        return Counted(terms, tallies)


def without_forgotten(before: Counted, after: Counted) -> Counted:
    """`after`, less the categories that have lost their last row."""
    listed = {key: term.listed_levels() for key, term in after.terms.items()}
    columns = {column for levels in listed.values() for column, some in levels.items() if some}
    held, still_held = before.held(columns), after.held(columns)
    gone = {column: lost for column in columns if (lost := held[column] - still_held[column])}
    return after.without({key: gone for key, levels in listed.items() if gone.keys() & levels})


def on_shared_levels(first: Counted, second: Counted) -> tuple[Counted, Counted]:
    """Two shards of one recipe, each less the categories that the other has dropped."""
    gone = {}
    for key, term in first.terms.items():
        if (other := second.terms.get(key, term)) is not term:
            mine, theirs = term.listed_levels(), other.listed_levels()
            gone[key] = {column: mine[column] ^ theirs[column] for column in mine.keys() & theirs}
    return (first.without(gone), second.without(gone)) if gone else (first, second)
