"""The one tokeniser: documents to their folded words."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from deciban.columns.characters import (
    ASCII,
    END,
    FLAG,
    FOLDED,
    GLUE,
    JOINER,
    LETTER,
    LOWER,
    MARK,
    NEWLINE,
    PLACES,
    PUNCTUATION,
    SPACE,
    SYMBOL,
    meet,
)
from deciban.runtime.arrays import Array, Ints, offsets
from deciban.runtime.errors import DecibanError
from deciban.runtime.kernels import helper, kernel

MOST_BYTES = 1 << 30  # In one document, once folded.
_LONGEST_TAG = 48
_MOST_MARKS = 30  # That are put in canonical order, on one letter: Unicode's own bound for stream-safe text.
_MARGIN = 2 * _LONGEST_TAG  # Room for one step of the scan, and for reading eight bytes at a time.
_NEW_CHARACTER, _NO_ROOM = -1, -2
_BLANK, _COLON = ord(" "), ord(":")


class Words(NamedTuple):
    """Word `i` is `text[starts[i] : ends[i]]`. One space stands for each gap, and around each document."""

    text: Array  # UTF-8, with spare bytes after it.
    starts: Ints
    ends: Ints
    firsts: Ints  # Where each document's words begin, and where the last one's end.


def split_words(documents: Sequence[str], punctuation: bool = False, tagged: bool = False) -> Words:
    """With `punctuation`, each mark is a word; without, `.`, `'` and `@` join the letters around them.

    With `tagged`, a line that starts "field:" has that put before each of its words.
    """
    whole = "\0".join(documents)
    if whole.count("\0") >= len(documents):
        whole = "\0".join([document.replace("\0", " ") for document in documents])
    raw = np.frombuffer(whole.encode("utf-8", "surrogatepass") + b"\0", np.uint8)
    if len(raw) < 20_000 and not whole.isascii() and len(documents) == 1:
        meet(whole)  # Cheaper than scanning twice in the interpreter.
    room = (3 if tagged else 1) * len(raw) + len(raw) // 4 + 2 * _MARGIN
    firsts, marks = np.zeros(len(documents) + 1, np.int64), np.empty(_MOST_MARKS, np.int64)
    while room <= MOST_BYTES:
        text, starts, ends = np.empty(room, np.uint8), np.empty(room, np.int32), np.empty(room, np.int32)
        found = _scan.sized(2 * len(raw))(
            raw, punctuation, tagged, ASCII, LOWER, PLACES, FOLDED, marks, text, starts, ends, firsts
        )
        if found >= 0:
            return Words(text, starts[:found], ends[:found], firsts)
        if found == _NEW_CHARACTER:
            meet(whole)
        else:
            room *= 2
    raise DecibanError(f"a document of {len(raw) / 1e6:,.0f} MB is too long; split it into several rows")


def given_words(documents: Sequence[Sequence[str]]) -> Words:
    """The user's own tokens, as they are."""
    tokens = list(chain.from_iterable(documents))
    whole = "\0".join(["", *tokens, ""])
    if whole.count("\0") > len(tokens) + 1:
        whole = "\0".join(["", *[token.replace("\0", " ") for token in tokens], ""])
    text = np.frombuffer(bytearray(whole.encode("utf-8", "surrogatepass") + b" " * _MARGIN), np.uint8)
    if len(text) > MOST_BYTES:
        raise DecibanError(f"a document of {len(text) / 1e6:,.0f} MB is too long; split it into several rows")
    gaps = np.flatnonzero(text == 0).astype(np.int32)
    text[gaps] = _BLANK
    return Words(text, gaps[:-1] + 1, gaps[1:], offsets(list(map(len, documents))))


@helper
def _decode(raw: Array, at: int) -> tuple[int, int]:
    """The code point that starts at `at`, beyond ASCII, and the place after it."""
    lead, second = np.int64(raw[at]), np.int64(raw[at + 1]) & 63
    if lead < 0xE0:
        return (lead & 31) << 6 | second, at + 2  # type: ignore[return-value]
    third = np.int64(raw[at + 2]) & 63
    if lead < 0xF0:
        return (lead & 15) << 12 | second << 6 | third, at + 3  # type: ignore[return-value]
    return (lead & 7) << 18 | second << 12 | third << 6 | np.int64(raw[at + 3]) & 63, at + 4  # type: ignore[return-value]


@helper
def _write(text: Array, to: int, character: int) -> int:
    text[np.uint64(to)] = character & 255
    length = character >> 32 & 255
    if length > 1:
        text[np.uint64(to + 1)] = character >> 8 & 255
        text[np.uint64(to + 2)] = character >> 16 & 255
        text[np.uint64(to + 3)] = character >> 24 & 255
    return to + length


@helper
def _write_mark(text: Array, to: int, mark: int, marks: Ints, n_marks: int) -> tuple[int, int]:
    """Keeps the last `n_marks` marks in canonical order, so that "ệ" is the same however it was typed."""
    if mark >> 48 == 0 or n_marks == len(marks):
        return _write(text, to, mark), 0
    place = n_marks
    while place > 0 and marks[place - 1] >> 48 > mark >> 48:
        marks[place] = marks[place - 1]
        to -= marks[place] >> 32 & 255
        place -= 1
    marks[place] = mark
    for i in range(place, n_marks + 1):
        to = _write(text, to, marks[i])
    return to, n_marks + 1


@helper
def _tag_end(raw: Array, at: int) -> int:
    """The place after the "field:" that starts at `at`, or `at` if none does."""
    for place in range(at, min(at + _LONGEST_TAG, len(raw))):
        if raw[place] == _COLON:
            return place + 1
        if not _BLANK < raw[place] < 127:
            break
    return at


@kernel
def _scan(  # noqa: C901  One state machine, which reads best whole.
    raw: Array,
    punctuation: bool,
    tagged: bool,
    ascii_: Ints,
    lower: Array,
    places: Ints,
    folded: Ints,
    marks: Ints,
    text: Array,
    starts: Ints,
    ends: Ints,
    firsts: Ints,
) -> int:
    """Reads documents that each end in NUL. Returns the number of words, or why it stopped."""
    at, to, found, document = 0, 0, 0, 0
    part, last_part = 0, 0  # What is left of a character that folds to several.
    growing, gap = SPACE, True  # The kind of the word that is still open; whether a space is owed.
    joiner, n_marks = 0, 0  # A joiner waits here to see what follows it.
    tag, tag_end = 0, _tag_end(raw, 0) if tagged else 0
    at, full = tag_end, len(text) - _MARGIN
    while at < len(raw):
        if to > full:
            return _NO_ROOM
        if part < last_part:
            character = folded[np.uint64(part)]
            part += 1
        elif raw[np.uint64(at)] < 128:
            character = ascii_[raw[np.uint64(at)]]
            at += 1
        else:
            code, at = _decode(raw, at)
            place = places[np.uint64(code)]
            if place == 0:
                return _NEW_CHARACTER
            if place & 31 == 0:
                continue
            character, part, last_part = (
                folded[np.uint64(place >> 5)],
                (place >> 5) + 1,
                (place >> 5) + (place & 31),
            )
        kind = character >> 40 & 255

        if kind == MARK:
            if growing != SPACE and joiner == 0:
                to, n_marks = _write_mark(text, to, character, marks, n_marks)
                ends[np.uint64(found - 1)] = to
            continue
        if kind == GLUE:
            joiner = character if growing == SYMBOL else joiner
            continue
        n_marks = 0
        if kind == JOINER and not punctuation and growing == LETTER and joiner == 0:
            joiner = character
            continue
        if kind == SPACE or kind >= NEWLINE or (kind >= PUNCTUATION and not punctuation):
            growing, gap, joiner = SPACE, True, 0
            if kind == END:
                text[np.uint64(to)] = _BLANK
                document += 1
                firsts[document] = found
            if tagged and kind >= NEWLINE:
                tag, tag_end = at, _tag_end(raw, at)
                at = tag_end
            continue

        if kind == growing and (kind == LETTER or kind == FLAG or joiner != 0):  # noqa: SIM109
            if joiner != 0:
                to = _write(text, to, joiner)
            growing = SYMBOL if kind == FLAG else kind
        else:
            text[np.uint64(to)] = _BLANK
            to += 1 if gap or tagged or (joiner != 0 and growing == LETTER) else 0
            starts[np.uint64(found)] = to
            found += 1
            for i in range(tag, tag_end):
                text[to] = ascii_[raw[i]] & 255
                to += 1
            growing, gap = kind, False
        to, joiner = _write(text, to, character), 0
        if kind == LETTER and part == last_part:
            letter = lower[raw[np.uint64(at)]]
            while letter != 0 and to <= full:
                text[np.uint64(to)] = letter
                at += 1
                to += 1
                letter = lower[raw[np.uint64(at)]]
        ends[np.uint64(found - 1)] = to
        if (
            raw[np.uint64(at)] == _BLANK and part == last_part
        ):  # The commonest step, without a turn of the loop.
            growing, gap, at = SPACE, True, at + 1
    return found
