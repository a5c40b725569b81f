"""An evaluation, written out for a reader."""

from collections.abc import Sequence

from deciban.evaluate.measures import PRECISIONS, ClassMeasures, Figures
from deciban.runtime.wording import clipped, count, counted, grid, percent

BASELINE = "The baseline always guesses the commonest class."

_MOST_CLASSES, _MOST_IN_A_MATRIX, _MOST_MISTAKES = 30, 8, 10
_MOST_SEGMENTS = 50
_CLASS_PRECISIONS = (0.5, 0.8, 0.9, 0.99)  # A rare class seldom reaches the highest.


class Evaluation(Figures):
    """Print it, read its fields, or take `to_dict()` for JSON."""

    def __repr__(self) -> str:
        return describe(self)


def describe(evaluation: Evaluation, precisions: Sequence[float] | None = None) -> str:
    sections = [
        [f"{counted(evaluation.rows, 'row')}, {evaluation.method}.", BASELINE],
        grid(measure_rows(evaluation), "<>><", most=70),
        _classes(evaluation),
        _confusion(evaluation),
        _coverage(evaluation),
        [
            "To have this share of answers right:",
            *grid(threshold_rows(evaluation, precisions or PRECISIONS), "><", most=90),
        ],
        _class_thresholds(evaluation, precisions or _CLASS_PRECISIONS),
        _segments(evaluation),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _decimal(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def measure_rows(evaluation: Evaluation) -> Sequence[tuple[str, ...]]:
    classes = evaluation.classes
    found = clipped(classes[1].label, 20) if len(classes) == 2 else "a class"
    measures = (
        ("accuracy", "accuracy", percent, "how often the likeliest class is right"),
        ("log loss", "log_loss", _decimal, "surprise at the true class; 0 is best"),
        ("Brier score", "brier_score", _decimal, "squared error of the probabilities; 0 is best"),
        ("AUC", "auc", _decimal, "how well rows are ranked; 1 is best"),
        ("average precision", "average_precision", _decimal, f"in finding {found}; 1 is best"),
        ("calibration error", "calibration_error", percent, "gap between how sure and how right"),
    )
    return [("", "model", "baseline", "")] + [
        (title, shown(getattr(evaluation, name)), shown(getattr(evaluation.baseline, name)), meaning)
        for title, name, shown, meaning in measures
    ]


def class_rows(classes: Sequence[ClassMeasures]) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [
        ("class", "rows", "precision", "recall", "average precision", "baseline precision", "baseline recall")
    ]
    for entry in classes:
        own = percent(entry.precision), percent(entry.recall), _decimal(entry.average_precision)
        baseline = percent(entry.baseline_precision), percent(entry.baseline_recall)
        rows.append((str(entry.label), count(entry.rows), *own, *baseline))
    return rows


def _classes(evaluation: Evaluation) -> list[str]:
    classes, rest = evaluation.classes, len(evaluation.classes) - _MOST_CLASSES
    if rest <= 0:
        return grid(class_rows(classes), "<>", most=30)
    largest = sorted(classes, key=lambda entry: -entry.rows)[:_MOST_CLASSES]
    return [*grid(class_rows(largest), "<>", most=30), f"  and {rest:,} smaller classes"]


def _confusion(evaluation: Evaluation) -> list[str]:
    labels, confusion = [entry.label for entry in evaluation.classes], evaluation.confusion
    if len(labels) <= _MOST_IN_A_MATRIX:
        rows = [[true, *(count(confusion.get((true, said), 0)) for said in labels)] for true in labels]
        heads = ["true \\ predicted", *(clipped(label, 64 // len(labels)) for label in labels)]
        return ["Confusion:", *grid([heads, *rows], "<>", most=30)]
    mistakes = sorted((pair for pair in confusion if pair[0] != pair[1]), key=lambda pair: -confusion[pair])
    rows = [[*pair, count(confusion[pair])] for pair in mistakes[:_MOST_MISTAKES]]
    return (
        ["Commonest mistakes:", *grid([("true", "predicted", "rows"), *rows], "<<>", most=30)] if rows else []
    )


def _coverage(evaluation: Evaluation) -> list[str]:
    changes = {cutoff.coverage: cutoff for cutoff in reversed(evaluation.coverage)}
    rows = [
        (f"{least:g}", percent(coverage), percent(precision))
        for least, coverage, precision in sorted(changes.values())
    ]
    return (
        ["Answering only when sure:", *grid([("least probability", "answered", "right"), *rows], ">")]
        if rows
        else []
    )


def threshold_rows(evaluation: Evaluation, precisions: Sequence[float]) -> list[tuple[str, str]]:
    def advice(precision: float) -> str:
        cutoff = evaluation.threshold(precision)
        if cutoff is None:
            return "no threshold shows that on these rows"
        if cutoff.coverage > 1 - 1e-12:
            return "answer every row"
        answered = percent(cutoff.coverage)
        return f"ask for a probability of {cutoff.min_probability}, which answers {answered} of rows"

    return [(f"{100 * precision:g}%", advice(precision)) for precision in precisions]


def _class_thresholds(evaluation: Evaluation, precisions: Sequence[float]) -> list[str]:
    def advice(precision: float, label: object) -> str:
        cutoff = evaluation.threshold(precision, label)
        return f"{cutoff.min_probability} ({percent(cutoff.coverage)})" if cutoff else "-"

    ranked = [entry for entry in evaluation.classes if entry.average_precision is not None]
    if len(ranked) > _MOST_CLASSES:
        ranked = sorted(ranked, key=lambda entry: -entry.rows)[:_MOST_CLASSES]
    rows = [(entry.label, *(advice(precision, entry.label) for precision in precisions)) for entry in ranked]
    heads = ("class", *(f"{100 * precision:g}% precision" for precision in precisions))
    title = "To pick out one class, ask this of its own probability (with the recall that it gives):"
    return [title, *grid([heads, *rows], "<>", most=32)] if rows else []


def _segments(evaluation: Evaluation) -> list[str]:
    segments = evaluation.segments
    shown = set(sorted(segments, key=lambda value: -segments[value].rows)[:_MOST_SEGMENTS])
    heads = (evaluation.by, "rows", "accuracy", "baseline", "log loss", "Brier", "AUC", "average precision")
    rows = [
        (
            "(blank)" if value is None else value,
            count(each.rows),
            *map(percent, (each.accuracy, each.baseline.accuracy)),
            *map(_decimal, (each.log_loss, each.brier_score, each.auc, each.average_precision)),
        )
        for value, each in segments.items()
        if value in shown
    ]
    rest = [f"  and {len(segments) - len(rows):,} smaller segments"] * (len(rows) < len(segments))
    return ["By segment:", *grid([heads, *rows], "<>", most=36), *rest] if rows else []
