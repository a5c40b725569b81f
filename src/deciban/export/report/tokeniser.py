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
    hashing = grams._MULTIPLIER, grams._HIGH_BITS, grams._SHIFT, primitives._GOLDEN, primitives._HALF
    return {
        "kinds": {name: getattr(characters, name) for name in _KINDS.split()},
        "special": characters._SPECIAL,
        "respelled": characters._RESPELLED,
        "caseFolds": {each: each.casefold() for each in cased if each.casefold() != each.lower()},
        "symbols": spans(characters._SYMBOLS),
        "flags": spans(characters._FLAGS),
        "skinTones": spans(characters._SKIN_TONES),
        "selectors": spans(*characters._SELECTORS),
        "unspaced": spans(*characters._UNSPACED),
        "longestTag": words._LONGEST_TAG,
        "blanks": sorted(MISSING),
        "groups": {"WORD": grams.WORD, "PHRASE": grams.PHRASE, "PIECE": grams.PIECE},
        "pieceBytes": grams.PIECE_BYTES,
        "links": list(map(chr, np.flatnonzero(grams._LINKS))),
        "hashing": list(map(str, hashing)),  # JSON's numbers can't hold them.
    }
