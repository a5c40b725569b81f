"""Describing a fitted density by its values at some points."""

import numpy as np

from deciban.runtime.arrays import Floats
from deciban.terms.base import Profile


def density_profile(
    name: str,
    family: str,
    shown: list[str],
    xs: Floats,
    nats: Floats,
    counts: Floats,
    parameters: dict[str, Floats],
) -> Profile:
    """`nats` is the log density at `xs`, (points, classes). Each point stands for the stretch around it."""
    likelihoods = np.exp(nats)
    mass = likelihoods * (np.gradient(xs)[:, None] if len(xs) > 1 else 1.0)
    expected = counts * mass / np.maximum(mass.sum(axis=0), 1e-300)
    return Profile(name, family, (name,), [shown], expected, likelihoods, nats, xs, parameters)
