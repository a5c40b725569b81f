"""The one error and the one warning that users see, and help with wording them."""

import warnings
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class DecibanError(ValueError):
    """Raised for input that can't be used. It is a `ValueError`.

    Parameters
    ----------
    message : str
        One line that names the cause and the remedy.

    Examples
    --------
    >>> import deciban
    >>> try:
    ...     deciban.set_threads(0)
    ... except deciban.DecibanError as error:
    ...     print(error)
    the number of threads must be from 1 to 256, not 0
    """


class DecibanWarning(UserWarning):
    """Given for input that was used, but not wholly as it stood. It is a `UserWarning`.

    Parameters
    ----------
    message : str
        One line that says what was changed or left out.

    Examples
    --------
    >>> import warnings, deciban
    >>> with warnings.catch_warnings(record=True, action="always", category=deciban.DecibanWarning) as caught:
    ...     model = deciban.NaiveBayes().fit([[1.0], [2.0], [3.0]], ["a", "b", None])
    >>> [warning.category.__name__ for warning in caught]
    ['DecibanWarning']
    """


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in the package the cause was found."""
    from inspect import currentframe

    frame, level = currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("deciban."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DecibanWarning, stacklevel=level)


def listed(names: Iterable[object], most: int = 8) -> str:
    """Quote names for a message.

    >>> listed("abcd", most=2)
    "'a', 'b' and 2 more"
    """
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def unknown(what: str, name: object, known: Iterable[object]) -> DecibanError:
    """The error for a name that isn't there, with the nearest one that is.

    >>> unknown("column", "Incme", ["age", "income"])
    DecibanError("there is no column 'Incme'; did you mean 'income'?")
    """
    from difflib import get_close_matches

    by_spelling = {str(option).casefold(): option for option in known}
    nearest = get_close_matches(str(name).casefold(), by_spelling, n=1)
    if nearest:
        return DecibanError(f"there is no {what} {name!r}; did you mean {by_spelling[nearest[0]]!r}?")
    return DecibanError(f"there is no {what} {name!r}; choose from {listed(by_spelling.values(), 12)}")


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise DecibanError(
            f'this needs the {extra!r} extra: in deciban\'s folder, run pip install ".[{extra}]"'
        ) from error
