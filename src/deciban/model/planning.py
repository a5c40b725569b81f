"""Giving each new column a kind, a family and its terms."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from deciban.columns.batch import SPARSE, TEXT, Batch, Names
from deciban.columns.column import Column
from deciban.columns.dates import PARTS, part_name
from deciban.columns.inference import infer_kind
from deciban.columns.kinds import Kind
from deciban.columns.spelling import loose
from deciban.families.base import Term, WeighedTerm
from deciban.families.custom import Custom, Family
from deciban.families.registry import term_class
from deciban.families.text import Text
from deciban.model.options import BAG_FAMILIES, Choice, Options
from deciban.model.schema import ColumnInfo, Schema, densified, is_sparse
from deciban.runtime.arrays import Floats
from deciban.runtime.errors import DecibanError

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
_NUMERIC_FAMILIES = ("gaussian", "kernel", "poisson")
_PART_FAMILIES = dict(zip(PARTS, ("kernel", "categorical", "categorical", "categorical"), strict=True))


def first_schema(batch: Batch, options: Options) -> tuple[Schema, Batch]:
    if is_sparse(batch) and (
        options.families
        or options.joint
        or not _is_bag(options.default_family or _sparse_family(batch, options))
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
) -> tuple[Schema, Terms]:
    """Add what `batch` brings: its new columns, and those that were blank until now.

    With `strict`, the options may name only columns that are there.
    """
    if len(schema.columns) == len(schema.names) and (
        batch.names == schema.names or schema.columns.keys() >= set(batch.names)
    ):
        return schema, terms
    known = set(schema.names)
    names = schema.names + tuple(name for name in batch.names if name not in known)
    chosen, groups = options.family_of(names, strict), options.groups_in(names, strict)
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
            or (kind := _kind(column, counts, batch.names == (TEXT,) and not batch.named)) is None
        ):
            continue
        choice = chosen.get(name) or _default_family(kind, options.weighed, name in grouped)
        info = _described(name, column, kind, choice)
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
    return replace(schema, names=names, columns=columns), terms


def _filled_numbers(batch: Batch) -> set[str]:
    """The columns of the user's own array that have a value in its first rows."""
    if batch.matrix is None:
        return set()
    return set(compress(batch.names, np.ravel(np.isfinite(batch.matrix[:16]).any(axis=0)).tolist()))


def _kind(column: Column, counts: Floats | None, documents: bool) -> Kind | None:
    if documents and column.storage != "counts":
        return "text" if column.storage != "blank" else None
    return infer_kind(column, counts)


def _is_bag(choice: Choice) -> bool:
    return isinstance(choice, Text) or choice in BAG_FAMILIES


def _default_family(kind: Kind, weighed: bool, grouped: bool) -> str:
    if grouped and kind in ("boolean", "text", "identifier"):
        return "categorical"
    return (_AUTO if weighed else _TEXTBOOK)[kind]


def _described(name: str, column: Column, kind: Kind, choice: Choice) -> ColumnInfo:
    """The kind that a column has under its family."""
    family = (
        type(choice).__name__
        if isinstance(choice, Family)
        else choice.family
        if isinstance(choice, Text)
        else choice
    )
    note = "every value differs" if kind == "identifier" and family == "ignore" else ""
    if family == "categorical":
        kind = "boolean" if kind == "boolean" else "category"
    elif family == "date":
        if np.isnan(column.seconds()).all():
            raise DecibanError(f"column {name!r} holds no dates such as 2024-01-31; choose another family")
        kind = "date"
    elif isinstance(choice, Family) or family in _NUMERIC_FAMILIES:
        if kind == "date" or not (kind in ("number", "boolean") or _mostly_numbers(column)):
            raise DecibanError(
                f"column {name!r} holds {kind} values, but {family} needs numbers; choose another family"
            )
        kind = "boolean" if kind == "boolean" else "number"
    elif _is_bag(choice) and kind not in ("number", "boolean", "counts"):
        kind = "text"
    return ColumnInfo(kind, family, note, column.storage)


def _mostly_numbers(column: Column) -> bool:
    names = [loose(name) for name in column.levels()[1] if name is not None]
    return 2 * sum(name.lstrip("-")[:1].isdigit() for name in names) > len(names)


def _terms_for(column: Column, info: ColumnInfo, choice: Choice, weighed: bool) -> Iterator[Term]:
    name = column.name
    if info.family == "date":
        for part, family in _PART_FAMILIES.items():
            yield _plain_term(
                part_name(name, part), "kernel" if weighed and part == "hour" else family, weighed
            )
    elif isinstance(choice, Family):
        yield _weighed(Custom([name], choice)) if weighed else Custom([name], choice)
    elif _is_bag(choice) and (info.family != "bernoulli" or info.kind in ("text", "counts")):
        from deciban.families.bags import choose_bag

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
    from deciban.families.weighed import Weighed

    return Weighed(term)


def group_columns(group: Names, columns: dict[str, ColumnInfo]) -> tuple[list[str], list[str]]:
    """The columns that a user's group is counted on, and the numeric ones. A date gives its trend."""
    kinds = [columns[name].kind if name in columns else None for name in group]
    names = [
        part_name(name, "trend") if kind == "date" else name for name, kind in zip(group, kinds, strict=True)
    ]
    return names, [name for name, kind in zip(names, kinds, strict=True) if kind in ("number", "date")]


def _add_joint_terms(terms: Terms, groups: list[Names], columns: dict[str, ColumnInfo]) -> None:
    from deciban.families.joint import Joint

    for group in groups:
        term = Joint(group, *group_columns(group, columns))
        terms[term.key] = term
