"""A model: a recipe and its tallies. It never changes; each operation gives a new one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from deciban.columns.batch import Batch, Names
from deciban.columns.spelling import is_blank
from deciban.model.classes import Classes
from deciban.model.examples import Examples
from deciban.model.history import History
from deciban.model.lineage import Lineage, digest
from deciban.model.listed_levels import Counted, on_shared_levels, without_forgotten
from deciban.model.options import Options
from deciban.model.planning import Terms, first_schema, plan
from deciban.model.recipe import Recipe
from deciban.model.schema import Schema
from deciban.model.solo import SoloWeights
from deciban.model.weights import Weights
from deciban.runtime.arrays import Floats, Ints
from deciban.runtime.caching import Caching
from deciban.runtime.errors import DecibanError, listed
from deciban.scorecard.partial import PartialCard
from deciban.scorecard.scorer import Scorecard
from deciban.tallies.base import Overdrawn, Tally, settle
from deciban.tallies.cells import CellCounts, count_classes
from deciban.terms.base import Context, Rows, Term

if TYPE_CHECKING:
    from deciban.terms.markers import Markers


@dataclass(frozen=True, eq=False)
class Model(Caching):
    options: Options
    schema: Schema = field(default_factory=Schema)
    terms: Terms = field(default_factory=dict)
    weights: Weights = field(default_factory=Weights)
    classes: Classes = field(default_factory=Classes)
    class_counts: Floats = field(default_factory=lambda: np.zeros(0))
    tallies: dict[Names, Tally] = field(default_factory=dict)  # Empty until there is a class.
    target: str | None = None
    weight: str | None = None
    declared: Classes = field(default_factory=Classes)  # Labels that partial_fit was told of, learned or not.
    extra: Mapping[str, Any] = field(default_factory=dict)  # A spam filter's record of its messages.
    solo: SoloWeights = field(default_factory=SoloWeights)
    history: History = field(default_factory=History)
    lineage: Lineage = ()

    def __getstate__(self) -> dict[str, Any]:
        self.origin_names()
        state = super().__getstate__()
        state.pop("scorecard", None)
        return state

    @property
    def recipe(self) -> Recipe:
        return self.options.recipe

    @property
    def name(self) -> str:
        return self.recipe.estimator

    @cached_property
    def all_classes(self) -> Classes:
        """With the declared ones."""
        return self.classes.including(self.declared.values)

    def with_declared(self, by_class: Floats, absent: float = 0.0) -> Floats:
        """With `absent` along the last axis for each class that is declared but has no rows."""
        if not self.declared.values:
            return by_class
        wide = np.full((*by_class.shape[:-1], len(self.all_classes)), absent)
        wide[..., self.all_classes.places(self.classes.values)] = by_class
        return wide

    def digest(self) -> str:
        """Equal in models that hold the same counts."""
        tallies = [tally.state() for tally in self.tallies.values()]
        return digest([self.classes.names, self.class_counts, list(self.tallies), tallies])

    def origin_names(self) -> list[str]:
        """An origin is named when it is first written out, after the model that holds it then."""
        for number, origin in enumerate(unnamed := [each for each in self.lineage if each.name is None]):
            origin.name = f"{unnamed[0].name or self.digest()}-{number}"
        return [str(origin.name) for origin in self.lineage]

    @cached_property
    def monotone(self) -> dict[str, int]:
        return self.options.directions_in(self.schema.names, strict=False)

    def context(self, term: Term | None = None) -> Context:
        context = Context(self.class_counts, self.options.alpha, self.weights.unit, monotone=self.monotone)
        if term is None:
            return context
        default = np.full(term.n_weights, self.recipe.default_weight)
        return context._replace(weights=self.weights.by_term.get(term.key, default))

    def solo_context(self, term: Term) -> Context:
        """With the weights that the term has when no other column is known."""
        context, weights = self.context(term), self.solo.weights.get(term.columns[0])
        return (
            context._replace(weights=weights)
            if weights is not None and len(weights) == term.n_weights and term.is_solo
            else context
        )

    def active_terms(self) -> list[tuple[Term, Tally, Context]]:
        """The terms that have an effect."""
        counted = (term for key, term in self.terms.items() if key in self.tallies)
        parts = ((term, self.tallies[term.key], self.context(term)) for term in counted)
        return [part for part in parts if part[2].weight]

    def levels(self, column: str) -> list[str]:
        """The categories that have been counted for a column."""
        terms = (self.terms[key] for key in self.tallies if column in self.terms[key].columns)
        return next(filter(None, (term.levels(self.tallies[term.key], column) for term in terms)), [])

    @cached_property
    def scorecard(self) -> Scorecard:
        if not self.class_counts.any():
            raise DecibanError("the model holds no rows; let it learn some first")
        factors = [
            (factor, context.weight)
            for term, tally, context in self.active_terms()
            for factor in term.factors(tally, context)
        ]
        priors = self.classes.shares(self.options.priors, self.class_counts)
        if not self.recipe.follows_what_is_known:
            return Scorecard(factors, priors)
        # It is given the model's parts, since a model that its scorecard referred to would be freed late.
        counted = [
            (self.terms[key], tally, self.solo_context(self.terms[key]))
            for key, tally in self.tallies.items()
        ]
        required = {name for factor, _ in factors for name in factor.columns}
        return Scorecard(
            factors,
            priors,
            self.weights.offsets,
            partial(_partial_card, counted, self.solo, required, self.context()),
        )

    def prepared(self, batch: Batch, quiet: bool = False) -> Batch:
        """A user's rows as this model's terms read them."""
        return self.schema.with_parts(self.schema.aligned(batch, self.name, quiet))

    def planned(self, examples: Examples, strict: bool = False, quiet: bool = False) -> tuple[Self, Examples]:
        """This model with terms for any new columns, and the examples under the model's column names."""
        if self.schema.names:
            schema, batch = self.schema, self.schema.aligned(examples.batch, self.name, quiet)
            roles = {
                role
                for role in (self.target, self.weight)
                if role and role in batch and role not in schema.names
            }
            batch = batch.select([name for name in batch.names if name not in roles]) if roles else batch
        else:
            schema, batch = first_schema(examples.batch, self.options)
        schema, terms, batch = plan(schema, self.terms, self.options, batch, examples.counts, strict)
        target, weight = self.target or examples.target, self.weight or examples.weight
        return replace(self, schema=schema, terms=terms, target=target, weight=weight), examples._replace(
            batch=batch
        )

    def rows(self, examples: Examples) -> Rows:
        """Examples that are under the model's column names, and whose labels are all among its classes."""
        places = self.classes.places(examples.labels)
        is_same = places.tolist() == list(range(len(places)))
        labels = np.ascontiguousarray(examples.codes, np.int32) if is_same else places.take(examples.codes)
        return Rows(self.schema.with_parts(examples.batch), labels, examples.counts, len(self.classes))

    def counted(self, examples: Examples) -> Self:
        """This recipe with the tallies of these examples alone. They come from `planned`."""
        classes = self.classes.including(examples.labels, examples.label_dtype)
        shard = replace(self, tallies={})._with_classes(classes)
        rows = shard.rows(examples)
        class_counts = count_classes(*rows[1:])
        # A term over many columns, or over text, shares its own work out.
        alike: dict[str, list[Term]] = {}  # Families that count in the same way share the threads.
        for term in self.terms.values():
            if term.counts_alone:
                alike.setdefault(term.count_each.__qualname__, []).append(term)
        counted: dict[Names, Tally] = {}
        for terms in alike.values():
            counted.update(zip([term.key for term in terms], terms[0].count_each(terms, rows), strict=True))
        counted = {key: counted.get(key) or term.count(rows) for key, term in self.terms.items()}
        return replace(shard, class_counts=class_counts, tallies=counted)

    def minus(self, shard: Self) -> Self:
        """Without the tallies of a shard that was counted with this recipe."""
        known = set(self.classes.names)
        for name, label, count in zip(
            shard.classes.names, shard.classes.values, shard.class_counts, strict=True
        ):
            if count and name not in known:
                raise DecibanError(f"can't forget: the model has no rows labelled {label!r}")
        if strange := shard.schema.columns.keys() - self.schema.columns.keys():
            raise DecibanError(
                f"can't forget: the model never learned column {listed(strange)}; leave it out"
            )
        # Markers that this model never counted were blanks to it.
        terms = {key: term for key, term in shard.terms.items() if key[0] != "markers" or key in self.tallies}
        tallies = {key: tally for key, tally in shard.tallies.items() if key in terms}
        shard = replace(shard, schema=self.schema, terms=terms, tallies=tallies)
        return self.plus(shard, sign=-1).pruned()._without_traces(self)

    def _without_traces(self, before: Self) -> Self:
        """Without the spellings of the categories and classes that have been taken out since `before`."""
        kept = without_forgotten(Counted(before.terms, before.tallies), Counted(self.terms, self.tallies))
        weights = replace(self.weights, spare_offsets=before.weights.spare_offsets)
        return replace(self, terms=kept.terms, tallies=kept.tallies, weights=weights)

    def with_weights_of(self, other: Self) -> Self:
        """And the history of `other`, which may have more classes."""
        other = replace(other, tallies={})._with_classes(self.classes)
        weights = replace(other.weights, spare_offsets=self.weights.spare_offsets)
        return replace(self, weights=weights, history=other.history)

    def plus(self, other: Self, sign: int = 1) -> Self:
        """Both models' tallies, under this one's weights."""
        classes = self.classes.including(other.classes.values, other.classes.dtype)
        mine, theirs = self._with_classes(classes), other._with_classes(classes)
        counts = mine.class_counts + sign * theirs.class_counts
        if sign < 0 and ((counts := settle(counts, mine.class_counts)) < 0).any():
            label = classes.values[counts.argmin()]
            raise DecibanError(f"can't forget more rows labelled {label!r} than the model has learned")
        ours, added = on_shared_levels(
            Counted(mine.terms, mine.tallies), Counted(theirs.terms, theirs.tallies)
        )
        schema, terms, tallies = self.schema.joined(other.schema), dict(ours.terms), dict(ours.tallies)
        for key, term in added.terms.items():
            terms[key] = term if terms.get(key, term) is term else terms[key].merged(term)
        for key, tally in added.tallies.items():
            try:
                tallies[key] = tallies[key].plus(tally, sign) if key in tallies else tally
            except Overdrawn as error:
                raise _never_learned(error, terms[key], classes) from None
        both = replace(mine, schema=schema, terms=terms, class_counts=counts, tallies=tallies)
        return both._with_markers_settled()

    def _with_markers_settled(self) -> Self:
        """Once a column has a kind, the markers that it began with count as words, or else as blanks."""
        settled = [key for key in self.terms if key[0] == "markers" and key[1] in self.schema.columns]
        if not settled:
            return self
        terms, tallies = dict(self.terms), dict(self.tallies)
        for key in settled:
            markers, tally, name = terms.pop(key), tallies.pop(key, None), key[1]
            if tally is None or self.schema.columns[name].kind not in ("category", "text"):
                continue
            rows = cast("Markers", markers).rows(cast("CellCounts", tally), len(self.classes))
            for term in terms.values():
                if term.is_solo and name in term.columns and len(rows.labels):
                    added = term.count(rows)
                    tallies[term.key] = tallies[term.key].plus(added) if term.key in tallies else added
        return replace(self, terms=terms, tallies=tallies)

    def pruned(self) -> Self:
        """Without the classes that have no rows."""
        if self.class_counts.all() or not self.tallies:
            return self
        return self._with_classes(self.classes.only((self.class_counts > 0).tolist()))

    def blank(self) -> Self:
        """The recipe alone, with no count in any class."""
        weights = replace(self.weights, adapts=False) if self.weights.by_term else self.weights
        counts = np.zeros(len(self.classes))
        return replace(
            self,
            class_counts=counts,
            tallies={},
            weights=weights,
            extra={},
            history=History.of_fit(self.history.support).with_familiarities_of(self.history),
            lineage=(),
        )

    def relabelled(self, changes: Mapping[Any, Any]) -> Self:
        if not isinstance(changes, Mapping):
            raise DecibanError(f"relabel takes {{old label: new label or None}}, not {changes!r}")
        labels = list(self.classes.values)
        for old, new in changes.items():
            labels[self.classes.place(old)] = None if is_blank(new) else new
        classes = Classes().including([label for label in labels if label is not None], self.classes.dtype)
        if not len(classes):
            raise DecibanError("that would drop every class")
        options = self.options
        if isinstance(options.priors, tuple):
            shares = classes.places(labels), self.classes.shares(options.priors, self.class_counts)
            totals = np.bincount(shares[0] + 1, shares[1])[1:].tolist()
            options = replace(options, priors=tuple(zip(classes.names, totals, strict=True)))
        if classes.places(labels).tolist() == [1, 0]:  # Directions are those of the second class.
            options = replace(options, monotone=tuple((column, -sign) for column, sign in options.monotone))
        model = self._regrouped(classes, classes.places(labels))._without_traces(self)
        history = replace(model.history, updates=())
        return replace(model, options=options, declared=Classes(), history=history)

    def _with_classes(self, classes: Classes) -> Self:
        if classes is self.classes or classes.names == self.classes.names:
            return self
        return self._regrouped(classes, classes.places(self.classes.values))

    def _regrouped(self, classes: Classes, new_class: Ints) -> Self:
        n = len(classes)
        if n > 2 and self.options.monotone:
            raise DecibanError(f"monotone is for two classes, but the labels are {listed(classes.names)}")
        return replace(
            self,
            classes=classes,
            class_counts=np.bincount(new_class + 1, self.class_counts, n + 1)[1:].astype(np.float64),
            tallies={key: tally.regrouped(new_class, n) for key, tally in self.tallies.items()} if n else {},
            weights=self.weights.regrouped(new_class, self.classes.names, classes.names, self.class_counts)
            if self.weights.by_term
            else self.weights,
            history=self.history.regrouped(new_class, n, len(self.weights.fitted())),
        )


def _partial_card(*parts: Any) -> PartialCard | None:
    from deciban.model.partial import partial_card

    return partial_card(*parts)


def _never_learned(error: Overdrawn, term: Term, classes: Classes) -> DecibanError:
    label = "" if error.label is None else f" as {classes.values[error.label]!r}"
    column = "" if term.block else f" in column {listed(term.columns)}"
    return DecibanError(
        f"can't forget {error.what or 'these values'}{column}: it wasn't learned{label}, or not that often"
    )
