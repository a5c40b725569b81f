"""The methods that NaiveBayes and AutoBayes share. Each hands its work on."""

from collections.abc import Iterable, Mapping
from copy import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from deciban.columns.kinds import Kind
from deciban.estimators import predicting
from deciban.estimators.holder import ModelHolder, examples_for
from deciban.estimators.protocol import without_names
from deciban.estimators.watching import prepared_batches
from deciban.model.decisions import priors_for
from deciban.runtime.arrays import Array, Floats, Ints
from deciban.runtime.files import PathLike

if TYPE_CHECKING:
    import polars as pl

    from deciban.evaluate.evaluation import Evaluation
    from deciban.explain.summary import Summary


class Bayes(ModelHolder):
    """A call that fails leaves the model as it was."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone.

        Parameters
        ----------
        X : table
            A pandas, Polars, Arrow or Dask table, an array, a sparse matrix, a dict of columns, a list of
            dicts or of strings, or an iterator of tables.
        y : one label a row, or the name of a column of `X`
            Rows with no label are skipped, and counted in `skipped_`.
        sample_weight : one number a row, or the name of a column of `X`, optional
            How many times each row counts.

        Returns
        -------
        self

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> NaiveBayes().fit({"size": [1, 2, 8, 9], "kind": list("aabb")}, "kind").classes_.tolist()
        ['a', 'b']
        """
        return self._fit(X, y, sample_weight)

    def partial_fit(
        self, X: Any, y: Any, classes: Iterable[Any] | None = None, sample_weight: Any = None
    ) -> Self:
        """Learn these rows too. New labels, categories, words and columns may come at any time.

        Parameters
        ----------
        X : table
            Rows, in any form that `fit` takes.
        y, sample_weight : one value a row, or the name of a column of `X`
        classes : list, optional
            Labels to list in `classes_` even before they have rows.

        Returns
        -------
        self

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit(["win cash", "team lunch"], ["spam", "ham"])
        >>> model.partial_fit(["cash prize"], ["spam"]).class_count_.tolist()
        [1.0, 2.0]
        """
        if (waiting := self._waiting) is not None and waiting.admit(X, y, classes, sample_weight):
            return self
        return self._learn(X, y, classes, sample_weight)

    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take rows back out. Refused where a count would go below zero.

        Parameters
        ----------
        X : table
            Rows, in any form that `fit` takes.
        y, sample_weight : one value a row, or the name of a column of `X`

        Returns
        -------
        self

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit(["win cash", "team lunch"], ["spam", "ham"])
        >>> model.forget(["win cash"], ["spam"]).classes_.tolist()
        ['ham']
        """
        return self._forget(X, y, sample_weight)

    def merge(self, other: "Bayes") -> Self:
        """Add two models' tallies. Neither model changes.

        Parameters
        ----------
        other : model
            Of the same class and recipe, and not grown from the same model as this one.

        Returns
        -------
        A new model.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit(["win cash", "team lunch"], ["spam", "ham"])
        >>> model.merge(NaiveBayes().fit(["cash prize"], ["spam"])).class_count_.tolist()
        [1.0, 2.0]
        """
        return self._merged(other)

    def blank(self) -> Self:
        """An empty model with this one's recipe: count a shard with its `partial_fit`, then merge.

        Returns
        -------
        A new model.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit(["win cash", "team lunch"], ["spam", "ham"])
        >>> model.merge(model.blank().partial_fit(["cash prize"], ["spam"])).class_count_.tolist()
        [1.0, 2.0]
        """
        return self._holding(self.model_.blank()) if self._is_fitted else copy(self)

    def relabel(self, changes: Mapping[Any, Any]) -> Self:
        """Rename, join or drop classes.

        Parameters
        ----------
        changes : {old label: new label or None}
            Classes that are given one name are joined. None drops a class, with its rows.

        Returns
        -------
        self

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit(["win cash", "team lunch"], ["spam", "ham"])
        >>> model.relabel({"spam": "junk"}).classes_.tolist()
        ['ham', 'junk']
        """
        return self._relabel(changes)

    @property
    def classes_(self) -> Array:
        """The labels, sorted, in the type that they came in."""
        return self._outline.all_classes.array

    @property
    def class_count_(self) -> Floats:
        """The number of rows of each of `classes_`."""
        model = self.model_
        return model.with_declared(model.class_counts)

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return self._outline.schema.width

    @property
    def feature_names_in_(self) -> Array:
        """The columns' names, where they had any."""
        if not self.model_.schema.named:
            raise AttributeError("the training columns had no names")
        return np.array(self.model_.schema.names, object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: None) -> None:
        """SHAP sets this to None on its own copy of a model."""
        self.model_ = without_names(self.model_, names)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of `importances()`, in the order of `X`, which may be sparse."""
        from deciban.explain.features import feature_importances

        return feature_importances(self.model_)

    @property
    def kinds_(self) -> dict[str, Kind]:
        """The kind of each column that has had a value."""
        schema = self.model_.schema
        return {name: schema.columns[name].kind for name in schema.names if name in schema.columns}

    @property
    def target_(self) -> str | None:
        """The name of the label's column."""
        return self.model_.target

    @property
    def weight_(self) -> str | None:
        """The name of the column of row weights."""
        return self.model_.weight

    def levels(self, column: str) -> list[str]:
        """The categories that the model knows for a column.

        Parameters
        ----------
        column : str

        Returns
        -------
        The categories, sorted; none for any other kind of column.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit({"sky": ["sun", "sun", "rain", "rain"]}, ["out", "out", "in", "in"])
        >>> model.levels("sky")
        ['rain', 'sun']
        """
        return self.model_.levels(column)

    def predict_proba(self, X: Any, priors: Any = None) -> Floats:
        """Each class's probability.

        Parameters
        ----------
        X : table
            Rows, in any form that `fit` takes. Any column may be absent or blank.
        priors : {label: share} or "uniform", optional
            In place of the model's own.

        Returns
        -------
        An array, (rows, classes), in the order of `classes_`.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit(["win cash", "team lunch"], ["spam", "ham"])
        >>> model.predict_proba(["cash"]).round(2).tolist()
        [[0.33, 0.67]]
        """
        return self._scores(X, "probability", priors)[1]

    def predict_log_proba(self, X: Any, priors: Any = None) -> Floats:
        """The natural logarithm of each class's probability.

        Parameters
        ----------
        X : table
            Rows, in any form that `fit` takes. Any column may be absent or blank.
        priors : {label: share} or "uniform", optional
            In place of the model's own.

        Returns
        -------
        An array, (rows, classes), in the order of `classes_`.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit(["win cash", "team lunch"], ["spam", "ham"])
        >>> model.predict_log_proba(["cash"]).round(2).tolist()
        [[-1.1, -0.41]]
        """
        return self._scores(X, "log", priors)[1]

    def predict_joint_log_proba(self, X: Any, priors: Any = None) -> Floats:
        """The log prior plus all the evidence, before normalising.

        Parameters
        ----------
        X : table
            Rows, in any form that `fit` takes. Any column may be absent or blank.
        priors : {label: share} or "uniform", optional
            In place of the model's own.

        Returns
        -------
        An array, (rows, classes), in the order of `classes_`.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit(["win cash", "team lunch"], ["spam", "ham"])
        >>> model.predict_joint_log_proba(["cash"]).round(2).tolist()
        [[-2.48, -1.79]]
        """
        return self._scores(X, "joint", priors)[1]

    def predict(
        self,
        X: Any,
        min_probability: float | None = None,
        costs: Any = None,
        allowed: Any = None,
        priors: Any = None,
    ) -> Array:
        """The likeliest label for each row. With `strangers`, or any option but `priors`, it is `decide`.

        Parameters
        ----------
        X, min_probability, costs, allowed, priors
            As for `decide`.

        Returns
        -------
        An array of labels.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit(["win cash", "team lunch"], ["spam", "ham"])
        >>> model.predict(["cash"]).tolist()
        ['spam']
        """
        strangers = self._outline.options.strangers
        if min_probability is None and costs is None and allowed is None and not strangers:
            return predicting.likeliest(*self._scores(X, "probability", priors))
        return self.decide(X, min_probability, costs, allowed, priors)

    def decide(
        self,
        X: Any,
        min_probability: float | None = None,
        costs: Any = None,
        allowed: Any = None,
        priors: Any = None,
    ) -> Array:
        """The label of least expected cost for each row, or None for unsure.

        Parameters
        ----------
        X : table
            Rows, in any form that `fit` takes. Any column may be absent or blank.
        min_probability : float, optional
            A less likely label isn't given. Nor is any for a row with no evidence, or for a stranger.
        costs : dict or matrix, optional
            `{(true label, decided label): cost}`; other errors cost 1. `{label: cost}` prices every miss
            of that label, and `{None: cost}` an unsure answer.
        allowed : list, optional
            The labels to choose among.
        priors : {label: share} or "uniform", optional
            In place of the model's own.

        Returns
        -------
        An array of labels and None.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit(["win cash", "team lunch"], ["spam", "ham"])
        >>> model.decide(["cash", "win cash"], min_probability=0.75).tolist()
        [None, 'spam']
        """
        model = self.model_
        labels = np.fromiter((*model.all_classes.values, None), object)
        return labels[predicting.decisions(model, X, min_probability, costs, allowed, priors)[0]]

    def decisions(
        self,
        X: Any,
        min_probability: float | None = None,
        costs: Any = None,
        allowed: Any = None,
        priors: Any = None,
    ) -> tuple[Ints, Floats]:
        """As `decide`, with the probabilities behind it.

        Parameters
        ----------
        X, min_probability, costs, allowed, priors
            As for `decide`.

        Returns
        -------
        Each row's index in `classes_`, or -1 for unsure; and what `predict_proba` gives.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit(["win cash", "team lunch"], ["spam", "ham"])
        >>> model.decisions(["cash", "hello"])[0].tolist()
        [1, -1]
        """
        return predicting.decisions(self.model_, X, min_probability, costs, allowed, priors)

    def familiarity(self, X: Any) -> Floats:
        """How like the rows of some class each row is, whatever its probabilities.

        Parameters
        ----------
        X : table
            Rows, in any form that `fit` takes. Any column may be absent or blank.

        Returns
        -------
        One number a row: near 0 for a usual one, and the further below, the stranger.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit({"size": [1, 2, 3, 7, 8, 9]}, list("aaabbb"))
        >>> model.familiarity({"size": [2, 5, 100]}).round().tolist()
        [0.0, -3.0, -16.0]
        """
        from deciban.model.familiarity.rows import familiarity

        return predicting.by_batch(familiarity, self.model_, X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy.

        Parameters
        ----------
        X : table
            Rows, in any form that `fit` takes.
        y, sample_weight : one value a row, or the name of a column of `X`

        Returns
        -------
        The share of labelled rows that are predicted right.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit(["win cash", "team lunch"], ["spam", "ham"])
        >>> model.score(["cash", "lunch"], ["spam", "spam"])
        0.5
        """
        return predicting.accuracy(self.model_, X, y, sample_weight)

    def explain(self, X: Any, priors: Any = None, by: str = "column") -> "pl.DataFrame":
        """Each column's evidence for each row and label. A label's decibans add up to its score.

        Parameters
        ----------
        X : table
            Rows, in any form that `fit` takes. Any column may be absent or blank.
        priors : {label: share} or "uniform", optional
            In place of the model's own.
        by : {"column", "term"}
            By column, each group's evidence is shared among its columns. By term, groups are shown whole.

        Returns
        -------
        A Polars frame of `row`, `term`, `value`, `label` and `decibans`.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit(["win cash", "team lunch"], ["spam", "ham"])
        >>> model.explain(["cash"]).filter(value="cash")["decibans"].round(1).to_list()
        [-1.8, 1.2]
        """
        from deciban.explain.explanation import explain

        return explain(self.model_, predicting.batch_for(self.model_, X), priors_for(self.model_, priors), by)

    def next_questions(self, X: Any) -> "pl.DataFrame":
        """What to ask next about one partial row.

        Parameters
        ----------
        X : table
            One row. Its absent and blank columns are the candidates.

        Returns
        -------
        A Polars frame of `column` and `information`, best first: the decibans for the true class that the
        answer is expected to add.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> days = {"sky": ["sun", "sun", "rain", "rain"], "day": ["Sat", "Sun"] * 2, "wind": ["no"] * 4}
        >>> model = NaiveBayes().fit(days, ["out", "out", "in", "in"])
        >>> model.next_questions([{"wind": "no"}])["column"].to_list()
        ['sky', 'day']
        """
        from deciban.explain.tables import next_questions

        return next_questions(self.model_, predicting.batch_for(self.model_, X, quiet=True))

    def tables(self) -> "dict[str, pl.DataFrame]":
        """What the model has learned.

        Returns
        -------
        Polars frames by name: "prior", and for each term P(value | class) and P(class | value).

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit({"sky": ["sun", "sun", "rain", "rain"]}, ["out", "out", "in", "in"])
        >>> model.tables()["sky"].filter(value="sun")["p_class_given_value"].to_list()
        [0.25, 0.75]
        """
        from deciban.explain.tables import tables

        return tables(self.model_)

    def importances(self, by: str = "column") -> "pl.DataFrame":
        """Columns, ranked by the decibans that they give for the true class of an average row.

        Parameters
        ----------
        by : {"column", "term"}
            By column, each group's evidence is shared among its columns. By term, groups are shown whole.

        Returns
        -------
        A Polars frame of `term`, `family` and `importance`; and by column `alone`, its worth when no other
        is known.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit({"sky": ["sun", "sun", "rain", "rain"]}, ["out", "out", "in", "in"])
        >>> model.importances()["term"].to_list()
        ['sky']
        """
        from deciban.explain.tables import importances

        return importances(self.model_, by)

    def drift(self, X: Any) -> "pl.DataFrame":
        """How far each column of these rows has moved from the rows that the model learned.

        Parameters
        ----------
        X : table
            Rows, in any form that `fit` takes. They need no labels.

        Returns
        -------
        A Polars frame, worst first, of `column`; `distance`, from 0 to 1; `new_share`, the share of values
        that training never had; `blank_change`, the rise in the share of blanks; and `changed`, which is
        "units" or "codes" where those have plainly changed.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit({"sky": ["sun", "sun", "rain", "rain"]}, ["out", "out", "in", "in"])
        >>> model.drift({"sky": ["sun", "snow", None, None]}).row(0)
        ('sky', 0.5, 0.5, 0.5, None)
        """
        from deciban.explain.drift import drift

        return drift(self.model_, prepared_batches(self.model_, X))

    def summary(self) -> "Summary":
        """What was inferred for each column, what was left out and what was joined.

        Returns
        -------
        A summary to print, or to index by column.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit({"sky": ["sun", "sun", "rain", "rain"]}, ["out", "out", "in", "in"])
        >>> model.summary()["sky"].kind
        'category'
        """
        from deciban.explain.summary import summarise

        return summarise(self.model_)

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None, by: Any = None) -> "Evaluation":
        """How good the model is on labelled rows that it hasn't learned from.

        Parameters
        ----------
        X : table
            Rows, in any form that `fit` takes.
        y, sample_weight : one value a row, or the name of a column of `X`
        by : one value a row, or the name of a column of `X`, optional
            Also gives the figures for each of its values, in `segments`.

        Returns
        -------
        An evaluation to print or read: `accuracy`, `log_loss`, `auc`, `threshold()` and more.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit(["win cash", "team lunch"], ["spam", "ham"])
        >>> model.evaluate(["cash", "lunch"], ["spam", "ham"]).accuracy
        1.0
        """
        from deciban.evaluate.segments import with_segments
        from deciban.evaluate.testing import evaluate

        X, by = with_segments(X, by, self.model_.schema.takes_documents)
        return evaluate(self.model_, examples_for(self.model_, X, y, sample_weight), by)

    def cross_validate(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        folds: Any = 5,
        groups: Any = None,
        time: Any = None,
        by: Any = None,
    ) -> "Evaluation":
        """How good these settings are on rows held out in turn. Needs no fit, and changes nothing.

        Parameters
        ----------
        X : table
            Rows, in any form that `fit` takes.
        y, sample_weight : one value a row, or the name of a column of `X`
        folds : int, a scikit-learn splitter, or pairs of (rows to learn, rows to test)
        groups, time : one value a row, or the name of a column of `X`, optional
            A group's rows stay in one fold. By time, each stretch is tested on a model of all before it.
        by : one value a row, or the name of a column of `X`, optional
            Also gives the figures for each of its values, in `segments`.

        Returns
        -------
        An evaluation, as from `evaluate`, which also has `predictions()` and `wrong_labels()`.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> NaiveBayes().cross_validate({"size": [1, 2, 3, 7, 8, 9]}, list("aaabbb"), folds=3).accuracy
        1.0
        """
        from deciban.evaluate.cross_validation import cross_validate

        return cross_validate(self._options(), X, y, sample_weight, folds, groups, time, by)

    def report(self, path: PathLike, X: Any = None, y: Any = None, sample_weight: Any = None) -> None:
        """Write one HTML page that works offline.

        Parameters
        ----------
        path : str or path
        X, y, sample_weight : optional
            Labelled rows, as for `evaluate`. With them, the page shows how good the model is.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit({"sky": ["sun", "sun", "rain", "rain"]}, ["out", "out", "in", "in"])
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.report(f"{folder}/report.html")
        """
        from deciban.export.report import write_report

        write_report(self.model_, path, None if X is None else self.evaluate(X, y, sample_weight))

    def to_sql(
        self, table: str, dialect: str = "duckdb", *, prefix: str = "", time_zone: str | None = None
    ) -> str:
        """The model as a query. It needs the `sql` extra.

        Parameters
        ----------
        table : str
            The name of the table to score.
        dialect : {"duckdb", "postgres", "sqlite"}
        prefix : str
            Put before the name of each answer, for a table that has columns of those names.
        time_zone : str, optional
            Whose clock to read in a `timestamptz` column. By default, that of the column in training.

        Returns
        -------
        A SELECT of the table's columns, `prediction`, and `p_<label>` for each class.

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit({"sky": ["sun", "sun", "rain", "rain"]}, ["out", "out", "in", "in"])
        >>> '"p_out"' in model.to_sql("days")
        True
        """
        from deciban.export.sql import to_sql

        return to_sql(self.model_, table, dialect, prefix, time_zone)

    def save(self, path: PathLike) -> None:
        """Write one file for `load`. It replaces any old one only once it is whole.

        Parameters
        ----------
        path : str or path

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().fit(["win cash", "team lunch"], ["spam", "ham"])
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(f"{folder}/model.deciban")
        """
        from deciban.model.file import save_model

        save_model(self.model_, path)

    def _repr_html_(self) -> str | None:
        from deciban.export.report import compact_report

        return compact_report(self.model_) if self._is_fitted and self.model_.class_counts.any() else None
