"""The one tokeniser: documents to their folded words."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from deciban.columns.column import each_encoded
from deciban.columns.tokens.characters import (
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
from deciban.runtime.arrays import Array, Arrays, Ints, offsets
from deciban.runtime.errors import DecibanError
from deciban.runtime.kernels import helper, kernel, loop_for

MOST_BYTES = 1 << 30  # In one document, once folded.
LONGEST_TAG = 48
MOST_MARKS = 30  # Combining marks that are reordered on one letter: Unicode's bound for stream-safe text.
_MARGIN = 2 * LONGEST_TAG  # Room for one step of the scan, and for reading eight bytes at a time.
_NEW_CHARACTER, _NO_ROOM, _STRAY_NUL = -1, -2, -3
_BLANK, _COLON, _I = b" :i"
_DOT = int.from_bytes("\u0307".encode(), "little")


def _plain_steps(punctuation: bool) -> Array:
    """What `_plain_run` does with each byte, after a SPACE, a LETTER or PUNCTUATION.

    Its columns: the byte's kind, what to write, whether that is kept, and whether it starts a word.
    """
    kinds = np.append(ASCII >> 40, np.full(128, END))
    kinds[kinds == NEWLINE] = SPACE
    kinds[kinds == (JOINER if punctuation else PUNCTUATION)] = PUNCTUATION if punctuation else SPACE
    kinds[kinds == SYMBOL] = PUNCTUATION
    last, in_word = np.arange(PUNCTUATION + 1)[:, None], kinds != SPACE
    written = np.where(in_word, np.frombuffer(bytes(range(256)).lower(), np.uint8), _BLANK)
    columns = kinds, written, in_word | (last != SPACE), in_word & ((kinds != LETTER) | (last != LETTER))
    return np.stack(np.broadcast_arrays(*columns), axis=-1).astype(np.uint8).ravel()


PLAIN_STEPS = _plain_steps(False), _plain_steps(True)


class Words(NamedTuple):
    """Word `i` is `text[starts[i] : ends[i]]`. One space stands for each gap, and around each document."""

    text: Array  # UTF-8, with spare bytes after it.
    starts: Ints
    ends: Ints
    indptr: Ints  # Where each document's words begin, and where the last one's end.


def split_words(documents: Sequence[str], punctuation: bool = False, tagged: bool = False) -> Words:
    """With `punctuation`, each mark is a word; without, `.`, `'` and `@` join the letters around them.

    With `tagged`, a line that starts "field:" has that put before each of its words.
    """
    whole = b"\0".join(
        [*each_encoded(documents), b""]
    )  # Were they joined first, one wide one would widen all.
    raw = np.frombuffer(whole, np.uint8)
    if len(documents) == 1 and len(raw) < 20_000 and not whole.isascii():
        meet(documents[0])  # Cheaper than scanning twice in the interpreter.
    room = (3 if tagged else 1) * len(raw) + len(raw) // 4 + 2 * _MARGIN
    indptr, marks = np.zeros(len(documents) + 1, np.int64), np.empty(MOST_MARKS, np.int64)
    while room <= MOST_BYTES:
        text, starts, ends = np.empty(room, np.uint8), np.empty(room, np.int32), np.empty(room, np.int32)
        scan, words = scan_words.sized(2 * len(raw)), (text, starts, ends, indptr)
        found = scan(raw, punctuation, tagged, PLAIN_STEPS[punctuation], PLACES, FOLDED, marks, words)
        if found >= 0:
            return Words(text, starts[:found], ends[:found], indptr)
        if found == _STRAY_NUL:
            return split_words([document.replace("\0", " ") for document in documents], punctuation, tagged)
        if found == _NEW_CHARACTER:
            meet(whole.decode(errors="surrogatepass"))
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


def joined_words(parts: Sequence[Words]) -> Words:
    if len(parts) == 1:
        return parts[0]
    texts = [part.text[: part.ends[-1] + 1 if len(part.ends) else 0] for part in parts]
    shifts = np.repeat(offsets(list(map(len, texts)))[:-1], [len(part.ends) for part in parts])
    _, starts, ends, indptrs = zip(*parts, strict=True)
    return Words(
        np.concatenate([*texts, np.full(_MARGIN, _BLANK, np.uint8)]),
        (np.concatenate(starts) + shifts).astype(np.int32),
        (np.concatenate(ends) + shifts).astype(np.int32),
        offsets(np.concatenate(list(map(np.diff, indptrs)))),
    )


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
    for place in range(at, min(at + LONGEST_TAG, len(raw))):
        if raw[place] == _COLON:
            return place + 1
        if not _BLANK < raw[place] < 127:
            break
    return at


def _plain_run(
    raw: Array, steps: Array, at: int, to: int, found: int, last: int, words: Arrays
) -> tuple[int, int, int, int]:
    """Compiled, a branch-free loop over plain ASCII. Interpreted, it does nothing, being no faster."""
    return at, to, found, last


@loop_for(_plain_run)
def _plain_loop(
    raw: Array, steps: Array, first: Any, to: Any, found: Any, last: Any, words: Arrays
) -> tuple[int, int, int, int]:
    text, starts, _, _ = words
    at, stop = first, first + len(text) - _MARGIN - to
    text[np.uint64(to)] = _BLANK
    to += last == SPACE  # Here a gap is written at once. `scan_words` waits for a word to follow it.
    while at < stop:
        byte = np.int64(raw[np.uint64(at)])
        kind = steps[np.uint64(4 * byte)]
        if kind > PUNCTUATION:
            if kind == END or LOWER[raw[np.uint64(at + 1)]] != 0 or raw[np.uint64(at + 1)] > 127:
                break
            byte, kind = np.int64(_BLANK), np.uint8(SPACE)  # A joiner with nothing to join.
        step = 4 * (256 * last + byte)
        text[np.uint64(to)], starts[np.uint64(found)] = steps[np.uint64(step + 1)], to
        to += steps[np.uint64(step + 2)]
        found += steps[np.uint64(step + 3)]
        at, last = at + 1, np.int64(kind)
    return at, to - (last == SPACE), found, last


@kernel
def scan_words(  # noqa: C901  One state machine, which reads best whole.
    raw: Array,
    punctuation: bool,
    tagged: bool,
    plain: Array,
    places: Ints,
    folded: Ints,
    marks: Ints,
    words: Arrays,
) -> int:
    """Reads documents that each end in NUL. Returns the number of words, or why it stopped."""
    text, starts, ends, indptr = words
    at, to, found, document = 0, 0, 0, 0
    part, last_part = 0, 0  # What is left of a character that folds to several.
    open_kind, gap = SPACE, True  # The kind of the word that is still open; whether a space is owed.
    joiner, n_marks = 0, 0  # A joiner waits here to see what follows it.
    tag, tag_end = 0, _tag_end(raw, 0) if tagged else 0
    at, full = tag_end, len(text) - _MARGIN
    while at < len(raw):
        if to > full:
            return _NO_ROOM
        if not tagged and part == last_part and joiner == 0 and (gap or open_kind == LETTER):
            before = at
            at, to, found, open_kind = _plain_run(raw, plain, at, to, found, open_kind, words)
            if at > before:
                gap, n_marks = open_kind == SPACE, 0
        if part < last_part:
            character = folded[np.uint64(part)]
            part += 1
        elif raw[np.uint64(at)] < 128:
            character = ASCII[raw[np.uint64(at)]]
            at += 1
        else:
            code, at = _decode(raw, at)
            place = places[np.uint64(code)]
            if place == 0:
                return _NEW_CHARACTER
            if place & 31 == 0:
                continue
            character = folded[np.uint64(place >> 5)]
            part, last_part = (place >> 5) + 1, (place >> 5) + (place & 31)
        kind = character >> 40 & 255

        if kind == MARK:
            # A dot on an "i" is dropped, so that Turkish "İ" folds to "i".
            if open_kind != SPACE and joiner == 0 and not (character & 0xFFFF == _DOT and text[to - 1] == _I):
                to, n_marks = _write_mark(text, to, character, marks, n_marks)
            continue
        if kind == GLUE:
            joiner = character if open_kind == SYMBOL else joiner
            continue
        n_marks = 0
        if kind == JOINER and not punctuation and open_kind == LETTER and joiner == 0:
            joiner = character
            continue
        if kind == SPACE or kind >= NEWLINE or (kind >= PUNCTUATION and not punctuation):
            open_kind, gap, joiner = SPACE, True, 0
            if kind == END:
                text[np.uint64(to)] = _BLANK
                document += 1
                if document == len(indptr):
                    return _STRAY_NUL
                indptr[document] = found
            if tagged and kind >= NEWLINE:
                tag, tag_end = at, _tag_end(raw, at)
                at = tag_end
            continue

        if kind == open_kind and (kind == LETTER or kind == FLAG or joiner != 0):  # noqa: SIM109
            if joiner != 0:
                to = _write(text, to, joiner)
            open_kind = SYMBOL if kind == FLAG else kind
        else:
            text[np.uint64(to)] = _BLANK
            to += 1 if gap or tagged or (joiner != 0 and open_kind == LETTER) else 0
            starts[np.uint64(found)] = to
            found += 1
            for i in range(tag, tag_end):
                text[to] = ASCII[raw[i]] & 255
                to += 1
            open_kind, gap = kind, False
        to, joiner = _write(text, to, character), 0
        if kind == LETTER and part == last_part:
            letter = LOWER[raw[np.uint64(at)]]
            while letter != 0 and to <= full:
                text[np.uint64(to)] = letter
                at += 1
                to += 1
                letter = LOWER[raw[np.uint64(at)]]
    starts[found] = to + 1
    for word in range(found):
        following = starts[word + 1]
        ends[word] = following - (text[np.uint64(following - 1)] == _BLANK)
    return found
