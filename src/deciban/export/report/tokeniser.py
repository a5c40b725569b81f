"""The tokeniser's tables and constants, for assets/tokeniser.js and assets/grams.js."""

from functools import cache
from typing import Any

import numpy as np

from deciban.columns.tokens import characters, grams, words
from deciban.columns.values.words import MISSING
from deciban.runtime import primitives

_KINDS = "SPACE LETTER UNSPACED SYMBOL FLAG PUNCTUATION JOINER MARK GLUE NEWLINE"


@cache
def page_tokeniser() -> dict[str, Any]:
    def spans(*ranges: range) -> list[tuple[int, int]]:
        return [(span.start, span.stop) for span in ranges]

    # JavaScript has lower case but no case folding. The two differ only in the first plane.
    cased = map(chr, range(0x10000))
    hashing = grams.MULTIPLIER, grams.HIGH_BITS, grams.SHIFT, primitives.GOLDEN, primitives.HALF
    return {
        "kinds": {name: getattr(characters, name) for name in _KINDS.split()},
        "special": characters.SPECIAL,
        "respelled": characters.RESPELLED,
        "caseFolds": {each: each.casefold() for each in cased if each.casefold() != each.lower()},
        "symbols": spans(characters.SYMBOLS),
        "flags": spans(characters.FLAGS),
        "skinTones": spans(characters.SKIN_TONES),
        "selectors": spans(*characters.SELECTORS),
        "unspaced": spans(*characters.UNSPACED_RANGES),
        "longestTag": words.LONGEST_TAG,
        "blanks": sorted(MISSING),
        "groups": {"WORD": grams.WORD, "PHRASE": grams.PHRASE, "PIECE": grams.PIECE},
        "pieceBytes": grams.PIECE_BYTES,
        "links": list(map(chr, np.flatnonzero(grams.LINKS))),
        "hashing": list(map(str, hashing)),  # JSON's numbers can't hold them.
    }
