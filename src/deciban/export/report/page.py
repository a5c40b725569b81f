"""Filling the templates. Jinja escapes all that the user wrote, and the scripts set it only as text."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from deciban.evaluate import evaluation as evaluation_text
from deciban.evaluate.evaluation import Evaluation
from deciban.evaluate.measures import PRECISIONS
from deciban.evaluate.testing import looks_learned
from deciban.explain.evidence import centred
from deciban.explain.importance import Importance, by_column, ranked
from deciban.explain.profiles import largest_classes, posteriors, profiles, telling_words
from deciban.explain.summary import summarise
from deciban.model.model import Model
from deciban.runtime import wording
from deciban.runtime.files import PathLike, replacing
from deciban.terms.profile import Profile

_ASSETS = Path(__file__).with_name("assets")
_MOST_CLASSES, _MOST_TERMS, _MOST_WORDS, _MOST_CONFUSED = 200, 100, 15, 30
_WORDS_READ = 3000


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(percent=wording.percent, count=wording.count, counted=wording.counted)
    templates.globals["asset"] = lambda name: Markup((_ASSETS / name).read_text("utf-8"))
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates


def compact_report(model: Model) -> str:
    """With no script, and no style that reaches outside it."""
    found = profiles(model, 300)
    context = _context(model, found, ranked(model, found), 8, 6)
    return _templates().get_template("compact.html").render(context)


def report_page(model: Model, evaluation: Evaluation | None = None) -> str:
    from deciban.export.report.data import page_data

    found = profiles(model, _WORDS_READ)
    scored = ranked(model, found)
    context = _context(model, found, scored, _MOST_CLASSES, _MOST_WORDS) | {
        "data": page_data(model, found, scored, evaluation),
        "quality": evaluation and _quality(evaluation),
        "looks_learned": evaluation and looks_learned(model, evaluation),
    }
    return _templates().get_template("page.html").render(context).encode(errors="replace").decode()


def write_report(model: Model, path: PathLike, evaluation: Evaluation | None = None) -> None:
    page = report_page(model, evaluation).encode()
    with replacing(path) as file:
        file.write(page)


def _context(
    model: Model, found: list[Profile], scored: Sequence[Importance], n_classes: int, n_words: int
) -> dict[str, Any]:
    largest = largest_classes(model, n_classes)
    labels, priors = model.classes.values, model.scorecard.priors
    terms = [(entry.term, entry.decibans, f"{entry.decibans:.2f}") for entry in scored if entry.decibans > 0]
    columns = [(name, value, f"{value:.2f}") for name, _, value, _ in by_column(model, found) if value > 0]
    summary = summarise(model)
    return {
        "summary": summary,
        # AutoBayes' groups overlap too much to be read at a glance.
        "columns": columns[:_MOST_TERMS] if model.scorecard.groups_overlap and summary.groups else [],
        "priors": [(labels[c], priors[c], wording.percent(priors[c])) for c in largest],
        "terms": terms[:_MOST_TERMS],
        "n_terms": len(terms),
        "bags": [
            (profile.term, _words(model, profile, largest, n_words))
            for profile in found
            if profile.words and profile.nats.any()
        ],
    }


def _words(
    model: Model, profile: Profile, classes: list[int], most: int
) -> list[tuple[Any, list[tuple[str, float, str]]]]:
    """For each class, its words with P(class | word)."""
    words, names = telling_words(profile, model.class_counts, most), profile.words or []
    chances = posteriors(np.exp(centred(profile.nats, model.class_counts)), model.scorecard.priors)
    return [
        (
            model.classes.values[c],
            [(names[w], profile.counts[w, c], wording.percent(chances[w, c])) for w in words[c]],
        )
        for c in classes
    ]


def _quality(evaluation: Evaluation) -> dict[str, Any]:
    classes = evaluation.classes
    largest = sorted(classes, key=lambda entry: -entry.rows)
    worst = np.argsort([entry.rows * ((entry.recall or 0) - 1) for entry in classes], kind="stable")
    shown = [classes[place] for place in np.sort(worst[:_MOST_CONFUSED])]
    return {
        "evaluation": evaluation,
        "measures": evaluation_text.measure_rows(evaluation),
        "classes": evaluation_text.class_rows(largest[:_MOST_CLASSES]),
        "thresholds": evaluation_text.threshold_rows(evaluation, PRECISIONS),
        "confused": shown,
    }
