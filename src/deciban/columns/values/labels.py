"""Reading a file's column of labels. They keep their spelling, whatever they look like."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from deciban.columns.spelling import Lookup, level_name
from deciban.columns.values.census import Census
from deciban.columns.values.readings import Reading
from deciban.columns.values.words import MISSING, NO_VALUE, not_missing_among

_DECIMAL = re.compile(r"[-+]?[0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]{1,2})?")


def label_reading(census: Census, classes: Sequence[str], exact: bool) -> Reading:
    """Unless `exact`, spellings of one label are joined: under the model's, or else under the commonest."""
    kept = {*not_missing_among(census.words), *MISSING.intersection(classes)}
    known, spellings = Lookup(classes), defaultdict(list)
    renames: dict[str, str] = {}
    for label in () if exact else sorted(census.labels, key=lambda label: (-census.labels[label], label)):
        spelling = str(level_name(label))
        if spelling in known.exact or (label in MISSING and label not in kept):
            continue
        if (place := known.find(spelling)) >= 0:
            renames[label] = classes[place]
        else:
            spellings[" ".join(spelling.casefold().split())].append(label)
    renames |= {other: first for first, *others in spellings.values() for other in others}
    return Reading("category", kept=tuple(sorted(kept)), renames=tuple(sorted(renames.items())))


def fraction_among(labels: Iterable[str]) -> str | None:
    """A label such as 2.5, if nearly all of them are numbers."""
    present = [label for label in labels if label.lower() not in NO_VALUE]
    numbers = [label for label in present if _DECIMAL.fullmatch(label)]
    fractions = [label for label in numbers if float(label.replace(",", ".")) % 1]
    return min(fractions) if fractions and len(numbers) > 0.9 * len(present) else None
