"""An evaluation, written out for a reader."""

from collections.abc import Sequence

from deciban.evaluate.measures import PRECISIONS, ClassMeasures, Figures
from deciban.runtime.wording import clipped, count, counted, grid, percent

BASELINE = "The baseline always guesses the commonest class."

_MOST_CLASSES, _MOST_IN_A_MATRIX, _MOST_MISTAKES = 30, 8, 10


class Evaluation(Figures):
    """Print it, read its fields, or take `to_dict()` for JSON."""

    def __repr__(self) -> str:
        return describe(self)


def describe(evaluation: Evaluation, precisions: Sequence[float] = PRECISIONS) -> str:
    sections = [
        [f"{counted(evaluation.rows, 'row')}, {evaluation.method}.", BASELINE],
        grid(measure_rows(evaluation), "<>><", most=70),
        _classes(evaluation),
        _confusion(evaluation),
        _coverage(evaluation),
        [
            "To have this share of answers right:",
            *grid(threshold_rows(evaluation, precisions), "><", most=90),
        ],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _decimal(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def measure_rows(evaluation: Evaluation) -> Sequence[tuple[str, ...]]:
    measures = (
        ("accuracy", "accuracy", percent, "how often the likeliest class is right"),
        ("log loss", "log_loss", _decimal, "surprise at the true class; 0 is best"),
        ("AUC", "auc", _decimal, "how well rows are ranked; 1 is best"),
        ("calibration error", "calibration_error", percent, "gap between how sure and how right"),
    )
    return [("", "model", "baseline", "")] + [
        (title, shown(getattr(evaluation, name)), shown(getattr(evaluation.baseline, name)), meaning)
        for title, name, shown, meaning in measures
    ]


def class_rows(classes: Sequence[ClassMeasures]) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [
        ("class", "rows", "precision", "recall", "baseline precision", "baseline recall")
    ]
    for entry in classes:
        shares = entry.precision, entry.recall, entry.baseline_precision, entry.baseline_recall
        rows.append((str(entry.label), count(entry.rows), *map(percent, shares)))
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
