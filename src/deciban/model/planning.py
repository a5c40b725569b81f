"""Giving each new column a kind, a family and its terms."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from deciban.columns.batch import SPARSE, TEXT, Batch, Names
from deciban.columns.column import Column
from deciban.columns.dates import PARTS, part_name
from deciban.columns.kinds import Kind
from deciban.model.inference import column_kind, described, is_bag, with_readings
from deciban.model.options import Choice, Options
from deciban.model.schema import ColumnInfo, Schema, densified, is_sparse
from deciban.runtime.arrays import Floats
from deciban.runtime.errors import DecibanError
from deciban.terms.base import Term, WeighedTerm
from deciban.terms.registry import term_class
from deciban.terms.text.options import Text
from deciban.terms.textbook.custom import Custom, Family

Terms = dict[Names, Term]

_TEXTBOOK: dict[Kind, str] = {
    "number": "gaussian",
    "boolean": "bernoulli",
    "category": "categorical",
    "text": "multinomial",
    "counts": "multinomial",
    "date": "date",
    "identifier": "ignore",
}
_AUTO = _TEXTBOOK | {"number": "kernel", "boolean": "categorical", "text": "text", "counts": "text"}
_MOST_MEASUREMENTS = 2000
_PART_FAMILIES = dict(zip(PARTS, ("kernel", "categorical", "categorical", "categorical"), strict=True))


def first_schema(batch: Batch, options: Options) -> tuple[Schema, Batch]:
    if is_sparse(batch) and (
        options.families
        or options.joint
        or not is_bag(options.default_family or _sparse_family(batch, options))
    ):
        batch = densified(batch)
    width = batch.column(SPARSE).values.shape[1] if is_sparse(batch) else None
    if not batch.names or width == 0:
        raise DecibanError(
            f"X has 0 feature(s) (shape=({batch.n_rows}, 0)) while a minimum of 1 is required: "
            "there is no column to learn from"
        )
    return Schema(batch.names, batch.named, {}, width), batch


def _sparse_family(batch: Batch, options: Options) -> str:
    """Words are never negative or in nearly every row. Measurements beside one-hot columns are."""
    matrix = batch.column(SPARSE).values
    if not options.weighed or not matrix.nnz or matrix.shape[1] > _MOST_MEASUREMENTS:
        return "text"
    everywhere = batch.n_rows >= 20 and np.bincount(matrix.indices).max() > 0.9 * batch.n_rows
    return "kernel" if everywhere or matrix.data.min() < 0 else "text"


def plan(
    schema: Schema, terms: Terms, options: Options, batch: Batch, counts: Floats | None, strict: bool
) -> tuple[Schema, Terms, Batch]:
    """Add what `batch` brings: its new columns, and those that were blank until now.

    With `strict`, the options may name only columns that are there.
    """
    if len(schema.columns) == len(schema.names) and (
        batch.names == schema.names or schema.columns.keys() >= set(batch.names)
    ):
        return schema, terms, batch
    known = set(schema.names)
    names = schema.names + tuple(name for name in batch.names if name not in known)
    chosen, groups = options.family_of(names, strict), options.groups_in(names, strict)
    schema, batch = with_readings(schema, batch, chosen)
    grouped = {name for group in groups for name in group}
    columns, terms = dict(schema.columns), dict(terms)
    # Plain numbers under one family differ only in name, which spares a wide array a step for each column.
    plain = _filled_numbers(batch) - grouped - columns.keys()
    alike: dict[Choice | None, tuple[ColumnInfo, Names]] = {}
    arrivals: dict[Names, list[str]] = {}
    for name in batch.names:
        if name in plain and chosen.get(name) in alike:
            columns[name], key = alike[chosen.get(name)]
            arrivals[key].append(name)
            continue
        column = batch.column(name)
        if (
            name in columns
            or (kind := column_kind(column, counts, batch.names == (TEXT,) and not batch.named)) is None
        ):
            continue
        choice = chosen.get(name) or _default_family(kind, options.weighed, name in grouped)
        info = described(name, column, kind, choice)
        if options.weighed and info.kind in ("text", "counts") and info.family != "ignore":
            info = info._replace(family="text")  # AutoBayes has one way to weigh a bag.
        columns[name] = info
        if name in grouped and info.family == "ignore":
            raise DecibanError(f"column {name!r} is both ignored and in a joint group; choose one")
        if name in grouped and not options.weighed:
            columns[name] = info._replace(
                family="joint", kind="category" if info.kind == "text" else info.kind
            )
            continue
        column.name = name
        for term in _terms_for(column, info, choice, options.weighed):
            if terms.setdefault(term.key, term).block:
                arrivals.setdefault(term.key, []).extend(term.columns)
                if name in plain and info.kind != "date":
                    alike[chosen.get(name)] = info, term.key
    terms |= {key: terms[key].widened(arrived) for key, arrived in arrivals.items()}
    if not options.weighed:
        _add_joint_terms(terms, groups, columns)
    return replace(schema, names=names, columns=columns), terms, batch


def _filled_numbers(batch: Batch) -> set[str]:
    """The columns of the user's own array that have a value in its first rows."""
    if batch.matrix is None:
        return set()
    return set(compress(batch.names, np.ravel(np.isfinite(batch.matrix[:16]).any(axis=0)).tolist()))


def _default_family(kind: Kind, weighed: bool, grouped: bool) -> str:
    if grouped and kind in ("boolean", "text", "identifier"):
        return "categorical"
    return (_AUTO if weighed else _TEXTBOOK)[kind]


def _terms_for(column: Column, info: ColumnInfo, choice: Choice, weighed: bool) -> Iterator[Term]:
    name = column.name
    if info.family == "date":
        for part, family in _PART_FAMILIES.items():
            yield _plain_term(
                part_name(name, part), "kernel" if weighed and part == "hour" else family, weighed
            )
    elif isinstance(choice, Family):
        yield _weighed(Custom([name], choice)) if weighed else Custom([name], choice)
    elif is_bag(choice) and (info.family != "bernoulli" or info.kind in ("text", "counts")):
        from deciban.terms.text.choice import choose_bag

        kind = "number" if info.kind == "boolean" else info.kind
        term = choose_bag(choice if isinstance(choice, Text) else Text(family=choice), column, kind, weighed)
        yield _weighed(term) if weighed and not isinstance(term, WeighedTerm) else term
    elif info.family != "ignore":
        yield _plain_term(name, info.family, weighed)


def _plain_term(name: str, family: str, weighed: bool) -> Term:
    if weighed and family in ("kernel", "categorical"):
        return term_class("number" if family == "kernel" else "category")([name])
    return _weighed(term_class(family)([name])) if weighed else term_class(family)([name])


def _weighed(term: Term) -> Term:
    from deciban.terms.weighed import Weighed

    return Weighed(term)


def group_columns(group: Names, columns: dict[str, ColumnInfo]) -> tuple[list[str], list[str]]:
    """The columns that a user's group is counted on, and the numeric ones. A date gives its trend."""
    kinds = [columns[name].kind if name in columns else None for name in group]
    names = [
        part_name(name, "trend") if kind == "date" else name for name, kind in zip(group, kinds, strict=True)
    ]
    return names, [name for name, kind in zip(names, kinds, strict=True) if kind in ("number", "date")]


def _add_joint_terms(terms: Terms, groups: list[Names], columns: dict[str, ColumnInfo]) -> None:
    from deciban.terms.textbook.joint import Joint

    for group in groups:
        term = Joint(group, *group_columns(group, columns))
        terms[term.key] = term
