"""The scorecard as tables and one-column formulas, which a database or a page can work with."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from deciban.columns.batch import Names
from deciban.runtime.arrays import Floats
from deciban.scorecard.factor import NotPortable
from deciban.scorecard.formula import Form, Formula
from deciban.scorecard.scorer import Scorecard
from deciban.scorecard.table import Table


class Portable(NamedTuple):
    """With the weights multiplied in."""

    tables: list[Table]
    formulas: list[Formula]
    refused: dict[Names, str]  # The columns that only Python can score, and why.

    @classmethod
    def of(cls, scorecard: Scorecard) -> "Portable":
        found = cls([], [], {})
        for factor, weight in scorecard.factors:
            try:
                for part in factor.portable():
                    found._add(part, weight)
            except NotPortable as why:
                found.refused[factor.columns] = str(why)
        return found

    def _add(self, part: Table | Formula, weight: float) -> None:
        if isinstance(part, Table):
            self.tables.append(replace(part, nats=weight * part.nats))
        else:
            scales = weight, weight, 1.0 if part.form == Form.BELL else weight
            self.formulas.append(Formula(part.columns, part.form, (part.parameters * scales).T))


def relative(nats: Floats) -> Floats:
    """(values, classes), less the first class's if that is finite. It leaves one fewer to look up."""
    return nats - nats[:, :1] if np.isfinite(nats[:, 0]).all() else nats
