"""The weights for mail. They are the same for every user; the counts are the user's own.

Weights fitted to one user's mail ranked no better, and below a few hundred messages lost several times as
much ham. Nor could they be fitted when spam comes before any ham, or when only mistakes are taught. With
these, a model depends on which messages it holds, and never on how they arrived.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from deciban.model.model import Model
from deciban.model.weights import Weights
from deciban.runtime.arrays import Floats
from deciban.scorecard.bags.features import N_BANDS, OPENING_VOTES, PER_GROUP, RATIOS, VOTES
from deciban.tallies.tokens import TokenTally
from deciban.terms.base import Term

# For each column, the weights of the rarest pairs' votes and ratios, and of the opening: see
# scorecard/bags/features.py. They are rounded from a logistic regression on held-out mail of the SpamAssassin
# corpus: split at random and by date, with 15 to 2,000 of a label, with and without its headers. A free
# weight for every feature did worse on other splits. Fit them again if the features change.
_WEIGHTS = {"headers": (0.2, 0.3, 0.0), "route": (0.1, 0.45, 0.1), "text": (0.3, 0.6, 0.2)}
_VOTES_FADE, _RATIOS_FADE = 0.25, 0.5  # From each band to the next: common tokens come in flocks.
_WORDS = 0.1  # As against pairs, which say the same and more.
# With n messages of the rarer label, evidence is scaled by the root of n / (n + this). That is near the
# best-calibrated scale at n = 30 and 150, and errs on the side of unsure at 15 and at 1,000.
_HALF_CONFIDENT = 100
# The columns' evidence overlaps. So in an archive that has kept no routes, the rest is worth this much more.
_WITHOUT_ROUTE = 0.3


def with_mail_weights(model: Model) -> Model:
    """With the weights for its counts as they now are."""
    scale = _confidence(model)
    by_term = {
        key: scale * _feature_weights(term) for key, term in model.terms.items() if key[-1] in _WEIGHTS
    }
    return replace(model, weights=Weights(by_term))


def _feature_weights(term: Term) -> Floats:
    votes, ratios, opening = _WEIGHTS[term.columns[0]]
    pairs, bands = np.zeros(PER_GROUP), np.arange(N_BANDS)
    pairs[VOTES + bands] = votes * _VOTES_FADE**bands
    pairs[RATIOS + bands] = ratios * _RATIOS_FADE**bands
    pairs[OPENING_VOTES] = opening
    return np.concatenate([_WORDS * pairs, pairs, np.zeros(term.n_weights - 2 * PER_GROUP)])


def _confidence(model: Model) -> float:
    if len(model.classes) < 2:
        return 1.0
    routed = cast("TokenTally", model.tallies["text", "route"]).documents.sum() / model.class_counts.sum()
    fewest = model.class_counts.min()
    return float(np.sqrt(fewest / (fewest + _HALF_CONFIDENT)) * (1 + _WITHOUT_ROUTE * (1 - routed)))
