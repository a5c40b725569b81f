"""The labels that a model knows, and their priors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Literal, Self, TypeAlias, cast

import numpy as np

from deciban.columns.spelling import Lookup, level_name, level_names, loose
from deciban.runtime.arrays import Array, Floats, Ints
from deciban.runtime.caching import Caching
from deciban.runtime.errors import DecibanError, listed, unknown, warn
from deciban.runtime.limits import MOST_CLASSES

Priors: TypeAlias = tuple[tuple[str, float], ...] | tuple[float, ...] | Literal["uniform"] | None

_STRAY_MARKS = " .,;:'\""  # What another export of the same data may leave around a label.


@dataclass(frozen=True)
class Classes(Caching):
    """Labels in sorted order. `1`, `1.0` and `"1"` are one label, which keeps the type it first had."""

    values: tuple[Any, ...] = ()
    dtype: str | None = None  # Of the array that the labels came in, if it was numeric.

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def names(self) -> list[str]:
        return list(map(str, level_names(self.values)))

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.names)

    @cached_property
    def array(self) -> Array:
        types = set(map(type, self.values))
        if (
            len(types) == 1
            and types <= {bool, int, float}
            and (natural := np.array(self.values)).tolist() == list(self.values)
        ):
            narrow = natural.astype(self.dtype or natural.dtype)
            return narrow if (narrow == natural).all() else natural
        return np.fromiter(self.values, object, len(self))

    def places(self, values: Iterable[Any]) -> Ints:
        """The class of each label, or -1."""
        place_of = self._lookup.exact
        return np.array([place_of.get(name or "", -1) for name in level_names(values)], np.int32)

    def place(self, label: Any) -> int:
        """The class that a user means by `label`."""
        place = self._lookup.find(level_name(label) or "")
        if place < 0:
            raise unknown("label", label, self.values)
        return place

    def including(self, values: Iterable[Any], dtype: str | None = None) -> Self:
        known, given = self._lookup.exact, list(values)
        new = {
            name: value for name, value in zip(level_names(given), given, strict=True) if name not in known
        }
        if not new:
            return self
        if len(self) + len(new) > MOST_CLASSES:
            raise DecibanError(
                f"there are over {MOST_CLASSES:,} different labels; is the target an identifier?"
            )
        labels = [*self.values, *new.values()]
        try:
            labels.sort()
        except TypeError:
            labels.sort(key=str)
        joined = type(self)(tuple(labels), self.dtype or dtype)
        joined._warn_of_lookalikes(new)
        return joined

    def _warn_of_lookalikes(self, new: Mapping[str | None, Any]) -> None:
        alike: dict[str, list[Any]] = {}
        for name, value in zip(self.names, self.values, strict=True):
            alike.setdefault(loose(name.strip(_STRAY_MARKS) or name), []).append(value)
        for values in alike.values():
            if len(values) > 1 and any(level_name(value) in new for value in values):
                warn(
                    f"labels {listed(values)} look alike but count as separate classes; relabel can join them"
                )

    def only(self, kept: Sequence[bool]) -> Self:
        return type(self)(
            tuple(value for value, keep in zip(self.values, kept, strict=True) if keep), self.dtype
        )

    def by_label(self, priors: Priors) -> Priors:
        """Shares that are given in order, tied to these classes' names."""
        if not isinstance(priors, tuple) or isinstance(priors[0], tuple):
            return priors
        if len(priors) != len(self):
            raise DecibanError(
                f"priors has {len(priors)} shares for {len(self)} classes; give {{label: share}}"
            )
        return tuple(zip(self.names, priors, strict=True))

    def as_given(self, priors: Priors) -> Any:
        """As a user would write them."""
        if not isinstance(priors, tuple):
            return priors
        label_of = dict(zip(self.names, self.values, strict=True))
        return {label_of.get(name, name): share for name, share in _pairs(self.by_label(priors))}

    def warn_of_spare_priors(self, priors: Priors) -> None:
        """No error, since a fold may lack a rare class, and `partial_fit` may bring it later."""
        if isinstance(priors, tuple):
            given = dict(_pairs(self.by_label(priors)))
            used = set(map(Lookup(given).find, self.names))
            if spare := [name for place, name in enumerate(given) if place not in used]:
                warn(
                    f"priors names label {listed(spare)}, which no row has: the labels are "
                    f"{listed(self.values)}. If a wrapper recodes them, give the shares as a list"
                )

    def shares(self, priors: Priors, counts: Floats) -> Floats:
        """The prior of each class. A share for a label that hasn't been learned yet is passed over."""
        if not isinstance(priors, tuple):
            shares = counts if priors is None else np.ones(len(self))
        else:
            given = dict(_pairs(self.by_label(priors)))
            places = list(map(Lookup(given).find, self.names))
            if lacking := [value for value, place in zip(self.values, places, strict=True) if place < 0]:
                raise DecibanError(
                    f"priors has no share for label {listed(lacking)}; give one for every label"
                )
            shares = np.array(list(given.values()))[places]
        if not shares.sum() > 0:
            raise DecibanError("priors gives every class a share of 0")
        return np.asarray(shares / shares.sum())


def _pairs(priors: Priors) -> tuple[tuple[str, float], ...]:
    return cast("tuple[tuple[str, float], ...]", priors)


def same_priors(first: Priors, second: Priors) -> bool:
    """Of two models that have rows, whose priors are therefore by label."""
    if not (isinstance(first, tuple) and isinstance(second, tuple)):
        return first == second
    (names, shares), (other_names, other_shares) = (
        zip(*sorted(_pairs(each)), strict=True) for each in (first, second)
    )
    return names == other_names and np.allclose(
        np.divide(shares, sum(shares)), np.divide(other_shares, sum(other_shares))
    )


def checked_priors(priors: Any) -> Priors:
    if priors is None or (isinstance(priors, str) and priors == "uniform"):
        return None if priors is None else "uniform"
    by_label = hasattr(priors, "items")
    shares = (
        [share for _, share in priors.items()] if by_label else list(priors) if np.ndim(priors) == 1 else []
    )
    if not shares or not all(isinstance(share, Real) and 0 <= float(share) < np.inf for share in shares):
        raise DecibanError(
            f'priors must be {{label: share}} with shares of at least 0, or "uniform", not {priors!r}'
        )
    if by_label:
        return tuple((str(level_name(label)), float(share)) for label, share in priors.items())
    return tuple(map(float, shares))
