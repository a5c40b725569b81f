"""Joint groups by their counts, as assets/groups.js reads them, where those take less room than a table."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from deciban.export.portable import Portable
from deciban.export.report.blob import Blob
from deciban.model.model import Model
from deciban.scorecard.blurred import BlurredCounts
from deciban.scorecard.table import Table
from deciban.tallies.cells import CellCounts
from deciban.terms.auto.group import Group


class CountedGroup(NamedTuple):
    source: BlurredCounts
    weight: float
    size: int  # About how many of the page's numbers it takes.

    def described(self, held: Sequence[bool], blob: Blob) -> dict[str, Any]:
        """With the axes that aren't `held` summed out."""
        counts = self.source.counts.sum(axis=tuple(np.flatnonzero(np.logical_not(held)))).ravel()
        places = np.flatnonzero(counts)
        return {
            "gaps": blob.add_narrow(np.diff(places, prepend=0)),
            "counts": blob.add_narrow(counts[places]),
            "blurs": [
                {
                    "weight": self.weight * weight,
                    "priors": blob.add(priors),
                    "mixings": [
                        None if mixing is None else blob.add(mixing.T)
                        for mixing, is_held in zip(mixings, held, strict=True)
                        if is_held
                    ],
                }
                for weight, priors, mixings in self.source.blurs
                if weight
            ],
        }


def counted_groups(model: Model, parts: Portable) -> dict[Table, CountedGroup]:
    """With two classes there are none, since a table then has only one number a cell."""
    tables = {(table.name, table.columns): table for table, index in parts.tables.items() if index is None}
    found = {}
    for term, tally, context in model.active_terms() if len(model.classes) > 2 else ():
        if not isinstance(term, Group) or len(term.columns) < 2:
            continue
        if source := term.blurred_counts(cast(CellCounts, tally), context):
            mixings = sum(each.size for blur in source.blurs for each in blur.mixings if each is not None)
            size = 2 * int(np.count_nonzero(source.counts)) + mixings
            found[tables[term.name, term.columns]] = CountedGroup(source, context.weight, size)
    return found
