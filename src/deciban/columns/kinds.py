"""What a column can hold."""

from typing import Literal, TypeAlias

# "text" covers prose and a user's own tokens; "counts" is a whole sparse matrix.
Kind: TypeAlias = Literal["number", "boolean", "category", "text", "date", "counts", "identifier"]

# How a column must be read, for the families that leave no doubt.
FAMILY_KINDS: dict[str, Kind] = dict.fromkeys(["gaussian", "kernel", "poisson", "lda", "qda"], "number")
FAMILY_KINDS |= {"categorical": "category", "text": "text", "date": "date", "ignore": "identifier"}
