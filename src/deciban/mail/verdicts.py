"""From evidence to a verdict. Needs nothing of the engine."""

from math import log10
from typing import NamedTuple

from deciban.runtime.errors import DecibanError

SPAM, HAM, UNSURE = "spam", "ham", "unsure"
LABELS = (SPAM, HAM)

LEAST_MESSAGES = 10  # Of each label, before any verdict but unsure.
SPAM_CUTOFF, HAM_CUTOFF = 0.99, 0.5


class Cutoffs(NamedTuple):
    """In decibans, which unlike probabilities don't round to 1."""

    spam: float
    ham: float

    @classmethod
    def at(cls, spam: float = SPAM_CUTOFF, ham: float = HAM_CUTOFF) -> "Cutoffs":
        """Spam is a P(spam) of `spam` or more; ham is one below `ham`."""
        if not 0 < ham <= spam < 1:
            raise DecibanError(
                f"cut-offs are probabilities, with 0 < ham <= spam < 1; ham is {ham:g} and spam is {spam:g}"
            )
        return cls(10 * log10(spam / (1 - spam)), 10 * log10(ham / (1 - ham)))

    def verdict(self, decibans: float, ready: bool = True) -> str:
        if ready and decibans >= self.spam:
            return SPAM
        return HAM if ready and decibans < self.ham else UNSURE


class Judgement(NamedTuple):
    verdict: str
    decibans: float

    @property
    def probability(self) -> float:
        """Of spam."""
        return 1 / (1 + 10 ** min(-self.decibans / 10, 300))
