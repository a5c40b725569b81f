"""A model's tables, importances and next questions, as Polars frames."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from deciban.columns.batch import Batch
from deciban.explain.evidence import DECIBANS, PRIOR, centred, is_by_column, term_name
from deciban.explain.frames import label_series, strings
from deciban.explain.importance import by_column, ranked
from deciban.explain.profiles import all_words_that_fit, posteriors, profiles
from deciban.explain.questions import expected_information
from deciban.explain.values import entry_names
from deciban.model.model import Model
from deciban.terms.profile import Profile


def tables(model: Model) -> dict[str, pl.DataFrame]:
    labels, found = label_series(model.classes), profiles(model, all_words_that_fit(model))
    prior = pl.DataFrame(
        {
            "label": label_series(model.all_classes),
            "count": model.with_declared(model.class_counts),
            "probability": model.with_declared(model.scorecard.priors),
        }
    )
    return {PRIOR: prior} | {profile.term: _table(profile, model, labels) for profile in found}


def _table(profile: Profile, model: Model, labels: pl.Series) -> pl.DataFrame:
    if profile.parameters and profile.family != "kernel":
        return pl.DataFrame({"label": labels, **profile.parameters})
    entries, classes = np.indices(profile.counts.shape).reshape(2, -1)
    return pl.DataFrame(
        {
            "value": strings(entry_names(profile, model.schema)).gather(entries),
            "label": labels.gather(classes),
            "count": profile.counts.ravel(),
            "p_value_given_class": profile.likelihoods.ravel(),
            "p_class_given_value": posteriors(profile.likelihoods, model.scorecard.priors).ravel(),
            "decibans": centred(profile.nats, model.class_counts).ravel() * DECIBANS,
            **{name: values[classes] for name, values in profile.parameters.items()},
        }
    )


def importances(model: Model, by: str) -> pl.DataFrame:
    def decibans(values: Iterable[float]) -> pl.Series:
        return pl.Series(list(values), dtype=pl.Float64).fill_nan(None)

    found = profiles(model, 100)
    if not is_by_column(by):
        terms = ranked(model, found)
        names, families = (strings([getattr(entry, name) for entry in terms]) for name in ("term", "family"))
        return pl.DataFrame(
            {"term": names, "family": families, "importance": decibans(e.decibans for e in terms)}
        )
    columns = by_column(model, found)
    return pl.DataFrame(
        {
            "term": strings([term_name(entry.column) for entry in columns]),
            "family": strings([entry.family for entry in columns]),
            "importance": decibans(entry.decibans for entry in columns),
            "alone": decibans(entry.alone for entry in columns),
        }
    )


def next_questions(model: Model, row: Batch) -> pl.DataFrame:
    found = expected_information(model, row)
    information = pl.Series(list(found.values()), dtype=pl.Float64).fill_nan(None)
    return pl.DataFrame({"column": strings(list(found)), "information": information})
