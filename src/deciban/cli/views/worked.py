"""A textbook model's calculation for one row, as a teacher would write it.

Every factor is the scorecard's own number. The counts beside it only spell that number out.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from deciban.columns.batch import Batch
from deciban.explain.evidence import term_name
from deciban.explain.profiles import profiles
from deciban.explain.values import values_of
from deciban.model.model import Model
from deciban.runtime.arrays import Floats
from deciban.runtime.errors import DecibanError
from deciban.runtime.wording import clipped, grid, percent
from deciban.terms.profile import Profile

_MOST_CLASSES = 6  # The likeliest are worked in full.
_LARGEST_DENOMINATOR = 10**12
_TIMES = " × "


class Multiplier(NamedTuple):
    working: str
    shown: str
    exact: Fraction | None


class WorkedExample:
    def __init__(self, model: Model) -> None:
        if not model.scorecard.is_plain_product:
            raise DecibanError("only a textbook model is a plain product of fractions; train with --textbook")
        self._model, self._alpha = model, model.options.alpha
        self._profiles = {profile.term: profile for profile in profiles(model, None)}

    def work(self, row: Batch, priors: Floats | None = None) -> list[str]:
        model, scorecard = self._model, self._model.scorecard
        joint, posterior = (scorecard.scores(row, scale, priors)[0] for scale in ("joint", "probability"))
        used, lines = [], []
        for part in scorecard.breakdown(row)[1]:
            term, (codes, texts, _) = term_name(part.term), values_of(part, row, model.schema)
            summed_out = len(part.axes) > 1 and any(axis.bins(row)[0] == axis.size for axis in part.axes)
            for code, nats, known in zip(codes, part.nats, part.known, strict=True):
                if known or nats.any():
                    used.append((term, texts[code], nats, summed_out))
                else:
                    lines.append(f"Left out: {clipped(term, 40)} = {clipped(texts[code], 40)}")
        lines += [""] * bool(lines)
        order = np.argsort(-posterior, kind="stable").tolist()
        products: list[Fraction | None] = []
        for place in order[:_MOST_CLASSES]:
            label = clipped(model.classes.values[place], 30)
            names = [f"P({label})", *(f"P({term} = {value} | {label})" for term, value, *_ in used)]
            factors = [self._prior(place, priors)]
            factors += [
                self._factor(self._profiles[term], value, place, nats[place], summed_out)
                for term, value, nats, summed_out in used
            ]
            products.append(_product(factors))
            workings = ("= " + " = ".join(filter(None, factor[:2])) for factor in factors)
            steps = list(zip(names, workings, strict=True))
            whole = [_TIMES.join(factor.shown for factor in factors)] * (1 < len(factors) <= 8)
            whole += [str(products[-1])] * (products[-1] is not None)
            steps.append(("product", "= " + " = ".join(dict.fromkeys([*whole, _exp_text(joint[place])]))))
            lines += [f"For {label}:", *grid(steps, "<", most=120), ""]
        if (joint == -np.inf).all():
            return [*lines, "Every product is 0, so the priors stand."]
        exact = [product for product in products if product is not None]
        total = sum(exact) if len(exact) == len(order) else None
        steps = []
        for rank, place in enumerate(order[:_MOST_CLASSES]):
            shares = f"{_exp_text(joint[place])} / {_exp_text(np.logaddexp.reduce(joint))}"
            if total:
                shares = f"({exact[rank]}) / ({' + '.join(map(str, exact))}) = {exact[rank] / total}"
            label = clipped(model.classes.values[place], 30)
            steps.append((f"P({label} | this row)", f"= {shares} = {percent(posterior[place])}"))
        return [*lines, "Each product, over the sum for all classes:", *grid(steps, "<", most=400)]

    def _prior(self, place: int, priors: Floats | None) -> Multiplier:
        counts = self._model.class_counts
        if priors is None and self._model.options.priors is None:
            return _ratio("", counts[place], counts.sum())
        return _reduced(float((self._model.scorecard.priors if priors is None else priors)[place]))

    def _factor(self, profile: Profile, value: str, place: int, nats: float, summed_out: bool) -> Multiplier:
        if profile.parameters:
            fitted = ", ".join(f"{name} {values[place]:.4g}" for name, values in profile.parameters.items())
            return Multiplier(f"{profile.family}({fitted})", _exp_text(nats), None)
        counts, shares, alpha = profile.counts[:, place], profile.likelihoods[:, place], self._alpha
        share, uses = math.exp(min(nats, 700)), 1
        if profile.words is not None:
            if profile.family == "complement" or value not in profile.words:
                return Multiplier("", _exp_text(nats), None)
            share = shares[profile.words.index(value)]
            uses = round(nats / math.log(share)) if 0 < share < 1 else 1
            if share and not math.isclose(uses * math.log(share), nats, abs_tol=1e-9):
                return Multiplier("", _exp_text(nats), None)
        if not counts.any() or (summed_out and alpha):
            return _reduced(share)
        total = (counts.max() + alpha) / shares.max()
        seen = round(share * total - alpha, 6) + 0.0
        if seen % 1 and not (counts % 1).any():
            return _reduced(share)
        added = 2 * alpha if profile.family == "bernoulli" else total - counts.sum()
        working = (
            f"({_figure(seen)} + {alpha:g})/({_figure(total - added)} + {_figure(added)})" if alpha else ""
        )
        once = _ratio(working, seen + alpha, total)
        if uses == 1:
            return once
        return Multiplier(
            working and f"({working})^{uses}", f"({once.shown})^{uses}", once.exact and once.exact**uses
        )


def _figure(value: float) -> str:
    return f"{round(value, 6):.12g}"


def _ratio(working: str, count: float, total: float) -> Multiplier:
    return Multiplier(
        working, f"{_figure(count)}/{_figure(total)}", Fraction(_figure(count)) / Fraction(_figure(total))
    )


def _reduced(share: float) -> Multiplier:
    fraction = Fraction(share).limit_denominator(10**5)
    if math.isclose(fraction, share, rel_tol=1e-13):
        return Multiplier("", str(fraction), fraction)
    return Multiplier("", f"{share:.4g}", None)


def _product(factors: list[Multiplier]) -> Fraction | None:
    exact = [factor.exact for factor in factors if factor.exact is not None]
    product = math.prod(exact, start=Fraction(1))
    return product if len(exact) == len(factors) and product.denominator < _LARGEST_DENOMINATOR else None


def _exp_text(nats: float) -> str:
    """exp(nats), even where that is too small for a float."""
    if abs(nats) < 700 or math.isinf(nats):
        return f"{math.exp(nats):.4g}"
    exponent, rest = divmod(nats / math.log(10), 1)
    return f"{10**rest:.4g}e{exponent:+.0f}"
