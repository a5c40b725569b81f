"""Pickling an object whose cached properties another thread may be filling in."""

from typing import Any


class Caching:
    def __getstate__(self) -> dict[str, Any]:
        """A copy, since pickle fails if the attributes change while it goes through them."""
        return vars(self).copy()
