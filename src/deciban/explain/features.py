"""Importances for each column of X in turn, as scikit-learn's selectors read them."""

from collections.abc import Iterator

import numpy as np

from deciban.explain.importance import by_column
from deciban.explain.profiles import profiles
from deciban.model.model import Model
from deciban.runtime.arrays import Floats
from deciban.tallies.tokens import TokenTally
from deciban.terms.text.base import BagTerm


def feature_importances(model: Model) -> Floats:
    """They add up to 1, unless no column says anything."""
    worth = {entry.column: entry.decibans for entry in by_column(model, profiles(model, 100))}
    for term, shares in _shares_in_bags(model):
        if model.schema.sparse_width:
            return shares
        worth |= dict(zip(term.columns, shares * sum(worth[name] for name in term.columns), strict=True))
    found = np.nan_to_num([worth.get(name, 0.0) for name in model.schema.names])
    return np.asarray(found / (found.sum() or 1.0))


def _shares_in_bags(model: Model) -> Iterator[tuple[BagTerm, Floats]]:
    """Columns of counts are one bag, whose worth is shared by what each tells about the class."""
    for key, tally in model.tallies.items():
        if (
            isinstance(term := model.terms[key], BagTerm)
            and isinstance(tally, TokenTally)
            and not term.options
        ):
            places, known = tally.whole.locate(term.reader.every_token()[0])
            told = np.zeros(len(places))
            told[known] = np.maximum(tally.whole.surprises(tally.totals.sum(axis=0))[places[known]], 0)
            yield term, told / (told.sum() or 1.0)
