"""What each term of a model has learned."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from deciban.explain.evidence import term_name
from deciban.model.model import Model
from deciban.runtime.arrays import Floats
from deciban.runtime.errors import warn
from deciban.terms.profile import Profile, WordChoice

MOST_WORD_CELLS = 10_000_000  # Words times classes, in one table.
_RECURRING = 2.0  # The least count of a telling word, unless the commonest word has hardly more.
_LATER = {"category": 1, "group": 2, "block": 3}  # A column's other terms come after its plainest.


def all_words_that_fit(model: Model) -> int | None:
    """The `most_words` for a reader who wants them all."""
    most = MOST_WORD_CELLS // max(len(model.classes), 1)
    if all(getattr(tally, "size", 0) <= most for tally in model.tallies.values()):
        return None
    warn(f"a table of words lists only the {most:,} most telling")
    return most


def profiles(model: Model, most_words: int | None, words: Sequence[str] = ()) -> list[Profile]:
    """Under distinct names: single columns in the table's order, even those with no weight, then groups.

    A text's profile has its most telling words, and any of `words` that it knows.
    """
    place = {name: place for place, name in enumerate(model.schema.names)}
    place |= {part: place[name] for part, (name, _) in model.schema.derived.items()}
    found = sorted(
        _unsorted(model, WordChoice(most_words, words)),
        key=lambda p: (
            (len(place), 0) if len(p.axes) > 1 else (place.get(p.columns[0], 0), _LATER.get(p.family, 0))
        ),
    )
    times: Counter[str] = Counter()
    named = []
    for profile in found:
        name = term_name(profile.term)
        times[name := f"{name} (as codes)" if times[name] and profile.family == "category" else name] += 1
        named.append(replace(profile, term=name if times[name] == 1 else f"{name} ({times[name]})"))
    return named


def _unsorted(model: Model, words: WordChoice) -> Iterator[Profile]:
    """With weights. A column whose own terms have none is still described, once."""
    model.scorecard  # noqa: B018  It refuses a model with no rows.
    described = {term.columns for term, _, _ in model.active_terms()}
    for key, tally in model.tallies.items():
        context = model.context(term := model.terms[key])
        if context.weight or (len(term.columns) == 1 and term.columns not in described):
            described.add(term.columns)
            for profile in term.profiles(tally, context, words):
                nats = profile.nats * context.weight if context.weight else np.zeros_like(profile.nats)
                yield replace(profile, nats=nats, weight=context.weight)


def largest_classes(model: Model, most: int | None) -> list[int]:
    return list(np.argsort(-model.class_counts, kind="stable")[:most].tolist())


def posteriors(likelihoods: Floats, priors: Floats) -> Floats:
    """P(class | value), from this term's frequencies alone. A value that no class has leaves the priors."""
    joint = likelihoods * priors
    total = joint.sum(axis=1, keepdims=True)
    return np.where(total > 0, joint / np.where(total > 0, total, 1.0), priors)


def telling_words(
    profile: Profile, class_counts: Floats, most: int, least: Floats | float = 0.0
) -> list[list[int]]:
    """For each class, the entries that mark it, best first: by lift times the root of the count.

    A word's lift is the log of how many times likelier it makes the class. Passed over are punctuation,
    one-offs, counts under `least`, lifts under half the best, and whatever repeats a word.
    """
    words, shares = profile.words or [], class_counts / class_counts.sum()
    readable = np.array([bool(word) and not any(map(_is_punctuation, word[0] + word[-1])) for word in words])
    recurring = profile.counts >= np.maximum(least, min(_RECURRING, profile.counts.max(initial=0) / 2))
    lifts = np.log(np.maximum(posteriors(profile.likelihoods, shares) / shares, 1.0))
    lifts *= recurring * readable[:, None]
    lifts *= lifts >= lifts.max(axis=0, initial=0) / 2
    found = []
    for merits in (np.sqrt(profile.counts) * lifts).T:
        best = np.argsort(-merits, kind="stable")[: min(np.count_nonzero(merits), 10 * most)].tolist()
        marking, used, chosen = {words[entry] for entry in best}, set[str](), list[int]()
        for entry in best:
            phrase, parts = words[entry].split(), set(re.split(r"[\s.@-]", words[entry])) - {""}
            if (
                len(chosen) < most
                and used.isdisjoint(parts)
                and (not phrase[1:] or marking.isdisjoint(phrase))
            ):
                chosen.append(entry)
                used.update(parts)
        found.append(chosen)
    return found


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character)[0] == "P"
