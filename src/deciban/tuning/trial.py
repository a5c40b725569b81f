"""The state of a fit: leave-one-out features for some rows, and the weights fitted to them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from deciban.columns.batch import Names
from deciban.families.base import Rows, WeighedTerm
from deciban.model.model import Model
from deciban.runtime.arrays import Floats
from deciban.tuning.weights import Labels, Penalty, combine, contrasts, fit_at, fit_weights, ridge

_MOST_FEATURE_VALUES = 100_000_000

# The penalties on a column's and on a group's weights, for labels that stay as doubtful as a 72:28 split.
# Both fall as the doubt does: noisy data needs them, and nearly separable data is held back by them.
_COLUMN_PENALTY, _GROUP_PENALTY, _USUAL_DOUBT = 5.0, 20.0, 0.4
_LEAST_DOUBT = 0.002


class Scored(NamedTuple):
    """The rows whose leave-one-out loss is minimised."""

    rows: Rows
    leave: Floats
    labels: Labels

    @classmethod
    def first_of(
        cls, rows: Rows, leave: Floats, model: Model, n_features: int, stand_for: Floats | None = None
    ) -> "Scored":
        """As many rows as memory allows. `stand_for` scales each class's rows, where they were sampled unevenly."""
        most = max(_MOST_FEATURE_VALUES // (max(n_features, 1) * rows.n_classes), 100)
        counts = np.asarray(rows.counts)
        if len(leave) > most:
            first = slice(0, most)
            rows = Rows(rows.batch.take(first), rows.labels[first], counts[first], rows.n_classes)
            leave, counts = leave[first], counts[first]
        # A class's only row says nothing about weights: without it, there is no such class.
        counts = counts * (model.class_counts[rows.labels] > leave * (1 + 1e-9)) / model.weights.unit
        if stand_for is not None and counts.any():
            scaled = counts * stand_for[rows.labels]
            counts = scaled * (counts.sum() / scaled.sum())
        return cls(rows, leave, Labels(rows.labels, counts, np.log(model.class_counts)))


class Trial:
    def __init__(self, scored: Scored, room: int) -> None:
        """`room` is the most features that will be added."""
        self.scored, self.labels = scored, scored.labels
        self.n_classes = scored.rows.n_classes
        self._features = np.empty((room, self.n_classes - 1, len(scored.leave)), np.float32)
        self.places: dict[Names, slice] = {}
        self._least: list[float] = []
        self._is_group: list[bool] = []
        self.doubt = _USUAL_DOUBT
        self.fit = fit_at(
            np.zeros(0),
            np.zeros(self.n_classes - 1),
            np.zeros(self._features.shape[1:], np.float32),
            self.labels,
        )

    @property
    def features(self) -> Floats:
        return self._features[: len(self._least)]

    def add(self, term: WeighedTerm, nats: Floats) -> Floats:
        """Take in a term's held-out features, and return their contrasts."""
        place = self.places[term.key] = slice(len(self._least), len(self._least) + len(nats))
        self._least += [term.least_weight] * len(nats)
        self._is_group += [term.family == "group"] * len(nats)
        return contrasts(nats, out=self._features[place])

    def drop_after(self, n_features: int) -> None:
        self.places = {key: place for key, place in self.places.items() if place.stop <= n_features}
        del self._least[n_features:], self._is_group[n_features:]

    @property
    def group_penalty(self) -> float:
        return float(_GROUP_PENALTY * (max(self.doubt, _LEAST_DOUBT) / _USUAL_DOUBT) ** 0.7)

    def strengths(self) -> Floats:
        column_penalty = _COLUMN_PENALTY * (max(self.doubt, _LEAST_DOUBT) / _USUAL_DOUBT) ** 0.5
        return np.where(self._is_group, self.group_penalty, column_penalty)

    def penalty(self) -> Penalty:
        """With no evidence either way, the columns' weights are those of an average of them."""
        is_column = ~np.array(self._is_group, bool)
        return ridge(
            is_column / max(is_column.sum(), 1), self.strengths(), np.array(self._least), self.n_classes
        )

    def start_at(self, weights: Floats, offsets: Floats) -> None:
        self.fit = fit_at(weights, offsets, combine(weights, self.features), self.labels)

    def refit(self, steps: int = 12, tolerance: float = 3e-4) -> None:
        self.fit = fit_weights(self.features, self.labels, self.penalty(), self.fit, steps, tolerance)

    def measure_doubt(self) -> None:
        """A few rows can't show that labels are certain, so some doubtful ones are added to them."""
        if n_rows := self.labels.counts.sum():
            self.doubt = (self.fit.doubt(self.labels) * n_rows + 2 * _USUAL_DOUBT) / (n_rows + 2)

    def loss(self) -> float:
        return float(self.fit.losses @ self.labels.counts)

    def applied_to(self, model: Model) -> Model:
        fit, n_rows = self.fit, self.labels.counts.sum()
        offsets = np.append(0.0, fit.offsets)
        weights = replace(
            model.weights,
            by_term={
                key: np.where(np.abs(fit.weights[place]) < 1e-9, 0.0, fit.weights[place])
                for key, place in self.places.items()
            },
            offsets=offsets - np.log(np.exp(offsets) @ model.class_counts / model.class_counts.sum()),
            precision=np.zeros((0, 0)) if fit.precision is None else fit.precision,
            log_loss=self.loss() / n_rows if n_rows else None,
            doubt=self.doubt,
            adapts=True,
        )
        return replace(model, weights=weights)
