"""The AutoBayes recipe for mail. Its weights are the same for every user; the counts are the user's own.

Weights fitted to one user's mail ranked no better, and below a few hundred messages lost several times as
much ham. Nor could they be fitted when spam comes before any ham, or when only mistakes are taught. With
these, a model depends on which messages it holds, and never on how they arrived.
"""

from dataclasses import replace

import numpy as np

from deciban.families.text import Text
from deciban.families.text_features import N_BANDS, OPENING_VOTES, PER_GROUP, RATIOS, VOTES
from deciban.model.model import Model
from deciban.model.options import Options
from deciban.model.weights import Weights
from deciban.runtime.arrays import Floats

# For each column, the weights of the rarest pairs' votes and ratios, and of the opening: see
# families/text_features.py. They are a logistic regression's, rounded, on held-out mail from the training half
# of the SpamAssassin corpus: split at random and by date, with 15 to 2,000 of a label, with and without its
# headers. A free weight for every feature did worse on other splits.
_WEIGHTS = {"headers": (0.2, 0.25, 0.0), "route": (0.1, 0.45, 0.1), "text": (0.3, 0.6, 0.2)}
_VOTES_FADE, _RATIOS_FADE = 0.25, 0.5  # From each band to the next: common tokens come in flocks.
_WORDS = 0.1  # As against pairs, which say the same and more.
_MOST_TOKENS = {"headers": 250_000, "route": 250_000, "text": 1_000_000}  # Each learn writes them all.
_DOUBT = 20  # With this many messages of the rarer label, evidence counts for half.
_WITHOUT_ROUTE = (
    0.3  # The columns' evidence overlaps, so where mail has no route the rest is worth this more.
)


def empty_model() -> Model:
    """The shares of spam and ham that a user has taught say little about what will arrive, so odds start even."""
    families = {name: Text("text", 2, 0, most, tagged=name != "text") for name, most in _MOST_TOKENS.items()}
    return Model(Options.checked(True, families, (), 1.0, "uniform"))


def weighed(model: Model) -> Model:
    """With the weights for its counts as they now are."""
    scale = _confidence(model)
    by_term = {key: scale * _feature_weights(term.columns[0]) for key, term in model.terms.items()}
    return replace(model, weights=Weights(by_term))


def _feature_weights(column: str) -> Floats:
    votes, ratios, opening = _WEIGHTS[column]
    pairs, bands = np.zeros(PER_GROUP), np.arange(N_BANDS)
    pairs[VOTES + bands] = votes * _VOTES_FADE**bands
    pairs[RATIOS + bands] = ratios * _RATIOS_FADE**bands
    pairs[OPENING_VOTES] = opening
    return np.concatenate([_WORDS * pairs, pairs, [0.0]])  # The last is for a message's length.


def _confidence(model: Model) -> float:
    if len(model.classes) < 2:
        return 1.0
    route = model.tallies.get(("text", "route"))
    routed = route.documents.sum() / model.class_counts.sum() if route else 0.0  # type: ignore[attr-defined]
    fewest = model.class_counts.min()
    return float(fewest / (fewest + _DOUBT) * (1 + _WITHOUT_ROUTE * (1 - routed)))
