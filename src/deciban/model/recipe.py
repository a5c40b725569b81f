"""How a model chooses its terms and their weights. tuning/recipes.py has the three that there are."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

# From a model and a stream of examples to the model that results.
Operation: TypeAlias = Callable[[Any, Any], Any]


@dataclass(frozen=True, eq=False)
class Recipe:
    name: str  # Under which it is saved.
    estimator: str  # The public class that holds such a model.
    # The default family for each kind of column, for a date's "hour", and for a sparse matrix that looks
    # like "measurements".
    families: Mapping[str, str]
    terms: Mapping[str, str]  # The term that counts a family, where it has another name.
    bag_family: str | None  # For any text or sparse matrix, whichever the user names.
    # The term that a user's group gets in place of its columns' own. With None, `fit` adds one beside them.
    group_term: str | None
    default_weight: float  # Of a term that has been given none.
    follows_what_is_known: bool  # Whether a partial row gets weights of its own.
    # Whether the model depends only on its rows, and not on how they were batched.
    ignores_batching: bool
    piece_values: int | None  # A larger table is counted in pieces, since its terms copy what they read.
    fit: Operation
    learn: Operation
    forget: Operation
