"""The textbook's three models of a bag: multinomial, complement and Bernoulli."""

from abc import abstractmethod
from functools import partial
from typing import Any

import numpy as np

from deciban.runtime.arrays import Floats, Ints, Rng
from deciban.scorecard.bags.linear import NOTHING, LinearBag, Log, TokenScores, zeros
from deciban.tallies.token_counts import TokenCounts
from deciban.tallies.tokens import TokenTally
from deciban.terms.base import Context
from deciban.terms.text.base import BagTerm
from deciban.terms.text.sampling import draw_present, draw_uses, drawn_columns

_ROUNDING = 1e-12


def _minus(whole: Any, part: Any) -> Floats:
    """Exactly 0 where it is within rounding of 0."""
    return np.where(whole - part > _ROUNDING * whole, whole - part, 0.0)


class TextbookBag(BagTerm):
    @abstractmethod
    def parts(self, tally: TokenTally, alpha: float, counts: TokenCounts, log: Log) -> TokenScores: ...

    def constant(self, tally: TokenTally, alpha: float, log: Log) -> Floats | None:
        """What every row that isn't blank adds."""
        return None

    def n_tokens(self, tally: TokenTally) -> int:
        return max(self.reader.width or tally.size, 1)

    def bag(self, tally: TokenTally, context: Context) -> LinearBag:
        parts = partial(self.parts, tally, context.alpha)
        constant = partial(self.constant, tally, context.alpha)
        return LinearBag(
            self.name, self.columns, self.reader, self.presence, tally, parts, constant, context.alpha == 0
        )

    def likelihoods(self, tally: TokenTally, alpha: float, counts: TokenCounts) -> Floats:
        totals = tally.totals.sum(axis=0)
        added = _pseudocount(alpha, totals)
        return np.asarray((counts.dense(tally.n_classes) + added) / (totals + added * self.n_tokens(tally)))


def _pseudocount(alpha: float, totals: Floats) -> Floats:
    """A class with no counts at all is uniform, even at alpha=0."""
    return np.where(totals > 0, alpha, 1.0)


class Multinomial(TextbookBag):
    family = shown_as = "multinomial"

    def parts(self, tally: TokenTally, alpha: float, counts: TokenCounts, log: Log) -> TokenScores:
        totals = tally.totals.sum(axis=0)
        added = _pseudocount(alpha, totals)
        by_class = log(added) - log(totals + added * self.n_tokens(tally))
        return TokenScores(log(counts.counts + alpha) - log(alpha), NOTHING, by_class)

    def sample(self, tally: Any, context: Context, labels: Ints, rng: Rng) -> dict[str, Any]:
        return drawn_columns(self.reader, self.name, tally.capped(), context.alpha, labels, rng, draw_uses)


class Complement(TextbookBag):
    """A token counts against a class by how much the other classes use it."""

    family = shown_as = "complement"

    def parts(self, tally: TokenTally, alpha: float, counts: TokenCounts, log: Log) -> TokenScores:
        totals, uses = tally.totals.sum(axis=0), counts.token_totals()
        rows = counts.rows()
        by_entry = log(uses + alpha)[rows] - log(_minus(uses[rows], counts.counts) + alpha)
        by_token = -log(np.append(uses, 0.0) + alpha)
        if log is zeros:  # A token that only one class uses has infinite odds for it, so rules out the rest.
            by_token[:-1] = np.diff(counts.indptr) == 1
            return TokenScores(by_entry, by_token, np.zeros(len(totals)))
        return TokenScores(
            by_entry, by_token, log(_minus(totals.sum(), totals) + alpha * self.n_tokens(tally))
        )


class BernoulliBag(TextbookBag):
    """Every token starts as absent; each one that is present then trades 1 - θ for θ."""

    family, shown_as, presence = "bernoulli bag", "bernoulli", True

    def parts(self, tally: TokenTally, alpha: float, counts: TokenCounts, log: Log) -> TokenScores:
        documents = tally.documents[0]
        added = _pseudocount(alpha, documents)
        by_entry = log(counts.counts + alpha) - log(alpha) - self._absences(documents, alpha, counts, log)
        return TokenScores(by_entry, NOTHING, log(added) - log(documents + added))

    def constant(self, tally: TokenTally, alpha: float, log: Log) -> Floats:
        documents, counts = tally.documents[0], tally.whole
        added = _pseudocount(alpha, documents)
        unused = (log(documents + added) - log(documents + 2 * added)) * (self.reader.width or tally.size)
        absences = self._absences(documents, alpha, counts, log)
        return np.asarray(unused + np.bincount(counts.classes, absences, len(unused)))

    @staticmethod
    def _absences(documents: Floats, alpha: float, counts: TokenCounts, log: Log) -> Floats:
        """Each entry's log(1 - θ), minus that of a token that its class never used."""
        without = _minus(documents[counts.classes], counts.counts)
        return log(without + alpha) - log(documents + alpha)[counts.classes]

    def likelihoods(self, tally: TokenTally, alpha: float, counts: TokenCounts) -> Floats:
        added = _pseudocount(alpha, tally.documents[0])
        return np.asarray((counts.dense(tally.n_classes) + added) / (tally.documents[0] + 2 * added))

    def sample(self, tally: Any, context: Context, labels: Ints, rng: Rng) -> dict[str, Any]:
        return drawn_columns(self.reader, self.name, tally.capped(), context.alpha, labels, rng, draw_present)


class MultinomialBlock(Multinomial):
    family, block = "multinomial block", True


class ComplementBlock(Complement):
    family, block = "complement block", True
