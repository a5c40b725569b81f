"""Users' text, made safe to show on a terminal."""

import re

# Control characters, line separators, the marks that reorder what is shown, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(value: object, keep: str = "") -> str:
    r"""`str(value)` with each control character, other than those in `keep`, spelled as an escape.

    >>> print(printable("red\x1b[2J\n"))
    red\x1b[2J\n
    """
    return _UNSAFE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], str(value))
