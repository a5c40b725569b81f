"""Numbers and tables in plain words, for a terminal."""

import math
from collections.abc import Iterable, Sequence

from deciban.runtime.terminal import printable


def count(value: float) -> str:
    """
    >>> count(12345.0), count(2.5)
    ('12,345', '2.5')
    """
    return f"{value:,.0f}" if value >= 1000 or value == round(value) else f"{value:.4g}"


def counted(value: float, noun: str) -> str:
    return f"{count(value)} {noun}" + ("" if value == 1 else "es" if noun.endswith("s") else "s")


def percent(share: float | None) -> str:
    """Never rounded to certainty.

    >>> [percent(share) for share in (0.5, 0.99999, 1.0, 1e-9, None)]
    ['50.0%', '>99.9%', '100%', '<0.1%', '-']
    """
    if share is None or share != share:
        return "-"
    if share in (0, 1):
        return f"{share:.0%}"
    return ">99.9%" if share >= 0.9995 else "<0.1%" if share < 0.0005 else f"{share:.1%}"


def signed(decibans: float) -> str:
    """
    >>> signed(2.26), signed(-0.01), signed(-math.inf)
    ('+2.3', '+0.0', '-inf')
    """
    return f"{round(decibans, 1) + 0.0:+.1f}" if abs(decibans) < 1e5 else f"{decibans:+.1g}"


def times(decibans: float) -> str:
    """The factor on the odds, whichever way it goes.

    >>> [times(decibans) for decibans in (4.77, -1, 0.2, 35, 80)]
    ['3 times', '1.3 times', '1.05 times', '3,200 times', 'over a million times']
    """
    if abs(decibans) > 60:
        return "over a million times"
    factor = 10 ** (abs(decibans) / 10)
    return f"{round(factor, (2 if factor < 1.1 else 1) - int(math.log10(factor))):,.7g} times"


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def clipped(value: object, most: int) -> str:
    """Safe to print, and at most `most` cells wide."""
    text = printable(value)
    if width_of(text) <= most:
        return text
    from rich.cells import set_cell_size

    return set_cell_size(text, most - 1).rstrip() + "…"


def padded(text: str, width: int, align: str = "<") -> str:
    space = " " * (width - width_of(text))
    return text + space if align == "<" else space + text


def grid(
    rows: Iterable[Sequence[object]], aligns: str, most: int = 40, spans: Sequence[tuple[str, int]] = ()
) -> list[str]:
    """Lines of aligned cells. `aligns` has a < or > for each column; its last stands for any more.

    `spans` are headings above the first line, each over some number of columns.
    """
    cells = [[clipped(cell, most) for cell in row] for row in rows]
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]
    aligns, headings, first = aligns.ljust(len(widths), aligns[-1]), "", 0
    for heading, n in spans:
        room = sum(widths[first : first + n]) + 2 * n
        extra = max(len(heading) + 2 - room, 0) + 2 * bool(heading)
        widths[first] += extra
        headings, first = headings + heading.rjust(room + extra), first + n
    return [headings] * bool(spans) + [
        ("  " + "  ".join(map(padded, row, widths, aligns))).rstrip() for row in cells
    ]
