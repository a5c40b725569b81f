"""What NaiveBayes and AutoBayes share: everything but how they learn."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.intake import as_batch, as_batches, is_stream, library_of
from deciban.columns.kinds import Kind
from deciban.estimators.protocol import Classifier, not_fitted
from deciban.estimators.waiting import MOST_WAITING, WaitingRows
from deciban.model.classes import Classes
from deciban.model.decisions import UNSURE, decide, priors_for
from deciban.model.examples import read_examples
from deciban.model.model import Model
from deciban.model.options import Options
from deciban.model.stream import ExampleStream
from deciban.runtime.arrays import Array, Floats, Ints
from deciban.runtime.errors import DecibanError
from deciban.runtime.files import PathLike
from deciban.scorecard.scorer import Scale

if TYPE_CHECKING:
    import polars as pl

    from deciban.evaluate.evaluation import Evaluation
    from deciban.explain.summary import Summary

_counting = threading.Lock()


class Bayes(Classifier, ABC):
    """`X` is a pandas, Polars or Arrow table, an array, a sparse matrix, or a list of dicts or of strings.

    `y` and `sample_weight` are each one value a row, or the name of a column of `X`. A call that fails
    leaves the model as it was.
    """

    _counted: Model
    _waiting: WaitingRows | None = None
    priors: Any
    skipped_: int
    _declared = Classes()  # Labels that partial_fit was told of, learned or not.
    _extra: Mapping[str, Any] = {}  # What the model's file held besides.

    @abstractmethod
    def _options(self) -> Options: ...

    @abstractmethod
    def _fitted(self, empty: Model, examples: ExampleStream) -> Model: ...

    @abstractmethod
    def _grown(self, model: Model, examples: ExampleStream) -> Model: ...

    @property
    def model_(self) -> Model:
        """The engine's model. Like any fitted attribute, it raises an AttributeError before `fit`."""
        if self._waiting is not None:
            with _counting:  # Several threads may come to predict at once.
                if (waiting := self._waiting) is not None and waiting.rows:
                    self._counted = self._grown(
                        self._counted, ExampleStream(waiting.table(), waiting.labels, None)
                    )
                self._waiting = None
        try:
            return self._counted
        except AttributeError:
            raise not_fitted(self) from None

    @model_.setter
    def model_(self, model: Model) -> None:
        self._counted, self._waiting = model, None

    def __getstate__(self) -> dict[str, Any]:
        """So that a copy doesn't share the waiting rows."""
        return {**vars(self), "_counted": self.model_, "_waiting": None} if self._waiting else vars(self)

    @property
    def _is_fitted(self) -> bool:
        return "_counted" in vars(self)

    def __sklearn_is_fitted__(self) -> bool:
        return self._is_fitted

    def _examples(self, X: Any, y: Any, sample_weight: Any, model: Model) -> ExampleStream:
        if library_of(X) == "dask" or type(X).__name__ == "Partitions":
            from deciban.distributed.counting import DaskExamples

            return DaskExamples(X, y, sample_weight)
        return ExampleStream(
            X, y, sample_weight, model.schema.takes_documents or model.options.expects_tokens
        )

    def _keep(self, model: Model, examples: ExampleStream, declared: Classes) -> Self:
        if model.class_counts.any():
            classes = model.classes.including(declared.values)
            if (priors := classes.by_label(model.options.priors)) is not model.options.priors:
                model = replace(model, options=replace(model.options, priors=priors))
            model.classes.shares(priors, model.class_counts)  # Faulty priors fail now.
        self.model_, self.skipped_, self._declared = model, examples.finish(), declared
        return self

    def set_params(self, **params: Any) -> Self:
        """On a fitted model, new `priors` or `alpha` take effect at once; the others at the next `fit`."""
        super().set_params(**params)
        if self._is_fitted and params.keys() & {"priors", "alpha"}:
            with suppress(DecibanError):  # By scikit-learn's rules, it is for `fit` to refuse a setting.
                given, model = self._options(), self.model_
                priors = self._classes.by_label(given.priors)
                model.classes.shares(priors, model.class_counts)
                self.model_ = replace(model, options=replace(model.options, alpha=given.alpha, priors=priors))
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone. Rows with no label are skipped, and counted in `skipped_`."""
        empty = Model(self._options())
        examples = self._examples(X, y, sample_weight, empty)
        model = self._fitted(empty, examples)
        if not model.class_counts.any():
            raise examples.nothing_to_learn()
        self._keep(model, examples, Classes())
        vars(self).pop("_extra", None)
        return self

    def partial_fit(
        self, X: Any, y: Any, classes: Iterable[Any] | None = None, sample_weight: Any = None
    ) -> Self:
        """Learn these rows too. New labels are welcome at any time, so `classes` is never needed."""
        if classes is None and sample_weight is None and self._is_fitted:
            if self._waiting is None or len(self._waiting.rows) >= MOST_WAITING:
                self._waiting = WaitingRows(self.model_)
            if self._waiting.admit(X, y):
                self.skipped_ = 0
                return self
        model = self.model_ if self._is_fitted else Model(self._options())
        examples = self._examples(X, y, sample_weight, model)
        declared = self._declared.including(() if classes is None else np.asarray(classes, object).tolist())
        model = self._grown(model, examples)
        if not self._is_fitted and not model.class_counts.any():
            raise examples.nothing_to_learn()
        return self._keep(model, examples, declared)

    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take rows back out. Refused where a count would go below zero."""
        model = self.model_
        examples = self._examples(X, y, sample_weight, model)
        return self._keep(examples.forgotten_by(model), examples, self._declared)

    def merge(self, other: "Bayes") -> Self:
        """A new model that holds both models' tallies."""
        if not isinstance(other, Bayes):
            raise DecibanError(f"can't merge a model with a {type(other).__name__}")
        if not other._is_fitted or not self._is_fitted:
            return self._holding((other if other._is_fitted else self).model_)
        both = self._holding(self.model_.merged(other.model_))
        both._declared = self._declared.including(other._declared.values)
        return both

    def blank(self) -> Self:
        """An empty model with this one's recipe. Count a shard with its `partial_fit`, then merge."""
        return self._holding(self.model_.blank()) if self._is_fitted else copy(self)

    def relabel(self, changes: Mapping[Any, Any]) -> Self:
        """Rename classes, join them by giving them one name, or drop them with None."""
        self.model_ = self.model_.relabelled(changes)
        self._declared = Classes()
        if isinstance(self.model_.options.priors, tuple):
            self.priors = self.model_.classes.as_given(self.model_.options.priors)
        return self

    def _holding(self, model: Model) -> Self:
        holder = copy(self)
        holder.model_, holder.skipped_ = model, 0
        vars(holder).pop("_extra", None)
        return holder

    @property
    def _classes(self) -> Classes:
        classes = self.model_.classes
        return classes.including(self._declared.values) if self._declared.values else classes

    @property
    def classes_(self) -> Array:
        return self._classes.array

    @property
    def class_count_(self) -> Floats:
        return self._widened(self.model_.class_counts[None], 0.0).ravel()

    @property
    def n_features_in_(self) -> int:
        return self.model_.schema.width

    @property
    def feature_names_in_(self) -> Array:
        if not self.model_.schema.named:
            raise AttributeError("the training columns had no names")
        return np.array(self.model_.schema.names, object)

    @property
    def kinds_(self) -> dict[str, Kind]:
        """The kind of each column that has had a value."""
        schema = self.model_.schema
        return {name: schema.columns[name].kind for name in schema.names if name in schema.columns}

    @property
    def target_(self) -> str | None:
        return self.model_.target

    @property
    def weight_(self) -> str | None:
        return self.model_.weight

    def levels(self, column: str) -> list[str]:
        """The categories that the model knows for a column. Empty for any other kind of column."""
        model = self.model_
        known = (
            term.levels(model.tallies[key], column)
            for key, term in model.terms.items()
            if key in model.tallies and column in term.columns
        )
        return next(filter(None, known), [])

    def _batch(self, X: Any) -> Batch:
        model = self.model_
        if isinstance(X, list) and not X:
            return Batch((), {}, 0, True)
        is_series = type(X) is not np.ndarray and library_of(X) == "pandas" and X.ndim == 1
        if is_series and len(used := model.schema.used) > 1 and set(used) <= set(X.index):
            X = [X.to_dict()]  # One row, not a column of documents.
        return model.prepared(as_batch(X, model.schema.takes_documents))

    def _widened(self, scores: Floats, absent: float) -> Floats:
        if not self._declared.values:
            return scores
        wide = np.full((len(scores), len(self._classes)), absent)
        wide[:, self._classes.places(self.model_.classes.values)] = scores
        return wide

    def _scores(self, X: Any, scale: Scale, priors: Any) -> Floats:
        model = self.model_
        if type(X) is not np.ndarray and type(X) is not list:
            if library_of(X) == "dask":
                from deciban.distributed.scoring import score_partitions

                return score_partitions(
                    X, partial(copy(self)._scores, scale=scale, priors=priors), len(self._classes)
                )
            if is_stream(X):
                parts = [self._scores(batch, scale, priors) for batch in as_batches(X)]
                return np.concatenate([np.empty((0, len(self._classes))), *parts])
        shares = None if priors is None else priors_for(model, priors)
        scores = model.scorecard.scores(self._batch(X), scale, shares)
        return self._widened(scores, 0.0 if scale == "probability" else -np.inf)

    def predict_proba(self, X: Any, priors: Any = None) -> Floats:
        """(rows, classes), in the order of `classes_`. `priors` stands in for the model's own."""
        return self._scores(X, "probability", priors)

    def predict_log_proba(self, X: Any, priors: Any = None) -> Floats:
        return self._scores(X, "log", priors)

    def predict_joint_log_proba(self, X: Any, priors: Any = None) -> Floats:
        """(rows, classes): the log prior plus all the evidence, before normalising."""
        return self._scores(X, "joint", priors)

    def predict(
        self,
        X: Any,
        min_probability: float | None = None,
        costs: Any = None,
        allowed: Any = None,
        priors: Any = None,
    ) -> Array:
        """The likeliest label for each row. Given any of the first three options, as `decide`."""
        if min_probability is not None or costs is not None or allowed is not None:
            return self.decide(X, min_probability, costs, allowed, priors)
        places: Any = self.predict_proba(X, priors).argmax(axis=1)
        classes = self.classes_
        return (
            classes.take(places)
            if isinstance(places, np.ndarray)
            else places.map_blocks(classes.take, meta=classes[:0])
        )

    def decisions(
        self,
        X: Any,
        min_probability: float | None = None,
        costs: Any = None,
        allowed: Any = None,
        priors: Any = None,
    ) -> tuple[Ints, Floats]:
        """As `decide`, but each row's place in `classes_` (-1 for unsure), and the probabilities."""

        def answer(part: Any) -> tuple[Ints, Floats]:
            return decide(self.model_, self._batch(part), min_probability, costs, allowed, priors)

        answers = list(map(answer, as_batches(X) if is_stream(X) else [X])) or [answer([])]
        choices, probabilities = map(np.concatenate, zip(*answers, strict=True))
        places = np.append(self._classes.places(self.model_.classes.values), UNSURE)
        return places[choices], self._widened(probabilities, 0.0)

    def decide(
        self,
        X: Any,
        min_probability: float | None = None,
        costs: Any = None,
        allowed: Any = None,
        priors: Any = None,
    ) -> Array:
        """A label for each row, or None where it is less likely than `min_probability` or has no evidence.

        `costs` is `{(true label, decided label): cost}`; other errors cost 1. `{label: cost}` prices every
        miss of that label, and `{None: cost}` an unsure answer. `allowed` lists the labels to choose among.
        """
        labels = np.fromiter((*self._classes.values, None), object)
        return labels[self.decisions(X, min_probability, costs, allowed, priors)[0]]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of labelled rows that are predicted right."""
        examples = read_examples(as_batch(X, self.model_.schema.takes_documents), y, sample_weight)
        if not len(examples.codes):
            raise DecibanError("there is no labelled row to score")
        truth = self._classes.places(examples.labels)[examples.codes]
        return float(
            np.average(self.predict_proba(examples.batch).argmax(axis=1) == truth, weights=examples.counts)
        )

    def explain(self, X: Any, priors: Any = None) -> "pl.DataFrame":
        """Columns `row, term, value, label, decibans`. A label's decibans add up to its score."""
        from deciban.explain.explanation import explain

        return explain(self.model_, self._batch(X), priors_for(self.model_, priors))

    def tables(self) -> "dict[str, pl.DataFrame]":
        """The priors, and for each term P(value | class) and P(class | value)."""
        from deciban.explain.tables import tables

        return tables(self.model_)

    def importances(self) -> "pl.DataFrame":
        """Terms, ranked by the evidence that they give for the true class of an average row."""
        from deciban.explain.tables import importances

        return importances(self.model_)

    def summary(self) -> "Summary":
        """What was inferred for each column, what was left out and what was joined."""
        from deciban.explain.summary import summarise

        return summarise(self.model_)

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> "Evaluation":
        """How good the model is on labelled rows that it hasn't learned from."""
        from deciban.evaluate.testing import evaluate

        return evaluate(self.model_, self._examples(X, y, sample_weight, self.model_))

    def cross_validate(
        self, X: Any, y: Any, sample_weight: Any = None, folds: int = 5, groups: Any = None, time: Any = None
    ) -> "Evaluation":
        """How good these settings are on rows held out in turn. Needs no fit, and changes nothing."""
        from deciban.evaluate.testing import cross_validate

        options = self._options()
        return cross_validate(
            options, as_batch(X, options.expects_tokens), y, sample_weight, folds, groups, time
        )

    def report(self, path: PathLike, X: Any = None, y: Any = None, sample_weight: Any = None) -> None:
        """Write one HTML page that works offline. With labelled rows, it shows how good the model is too."""
        from deciban.export.report import write_report

        write_report(self.model_, path, None if X is None else self.evaluate(X, y, sample_weight))

    def to_sql(self, table: str, dialect: str = "duckdb") -> str:
        """A SELECT of the table's columns, `prediction`, and `p_<label>` for each class."""
        from deciban.export.sql import to_sql

        return to_sql(self.model_, table, dialect)

    def _repr_html_(self) -> str | None:
        if not self._is_fitted or not self.model_.class_counts.any():
            return None
        from deciban.export.report import compact_report

        return compact_report(self.model_)

    def save(self, path: PathLike) -> None:
        """Write one file, which replaces any old one only once it is whole."""
        from deciban.model.file import save_model

        save_model(self.model_, path, {**self._extra, "labels": self._declared.values})
