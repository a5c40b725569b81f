"""Naive Bayes for real tables, text and mail."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from deciban.estimators.auto_bayes import AutoBayes
    from deciban.estimators.loading import load
    from deciban.estimators.naive_bayes import NaiveBayes
    from deciban.runtime.errors import DecibanError, DecibanWarning
    from deciban.runtime.threads import set_threads
    from deciban.sources.tables import read_table
    from deciban.terms.text.options import Text
    from deciban.terms.textbook.custom import Family

# Each name is imported on first use, so that `import deciban` costs nothing.
_HOMES = {
    "AutoBayes": "estimators.auto_bayes",
    "DecibanError": "runtime.errors",
    "DecibanWarning": "runtime.errors",
    "Family": "terms.textbook.custom",
    "NaiveBayes": "estimators.naive_bayes",
    "Text": "terms.text.options",
    "load": "estimators.loading",
    "read_table": "sources.tables",
    "set_threads": "runtime.threads",
}
__all__ = [
    "AutoBayes",
    "DecibanError",
    "DecibanWarning",
    "Family",
    "NaiveBayes",
    "Text",
    "load",
    "read_table",
    "set_threads",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'deciban' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"deciban.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
