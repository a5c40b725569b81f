"""What each character is to the tokeniser, and what it folds to, from Python's Unicode database.

A character is looked up when it is first met, so the tables cost nothing at start-up.
"""

import threading
import unicodedata

import numpy as np

# The kinds of character. A FLAG is half of one; a JOINER holds a word together, as in "don't"; an
# UNSPACED one is of a script that is written without spaces; GLUE is the joiner inside an emoji.
SPACE, LETTER, UNSPACED, SYMBOL, FLAG, PUNCTUATION, JOINER, MARK, GLUE, NEWLINE, END = range(11)

SPECIAL = {"\0": END, "\n": NEWLINE, "\u200d": GLUE, "_": LETTER, ".": JOINER, "'": JOINER, "@": JOINER}
RESPELLED = {"’": "'", "\u200b": " ", "\u0e33": "\u0e33", "\u0eb3": "\u0eb3"}
SYMBOLS = range(0x1F000, 0x1FB00)  # Assigned or not, so that a newer Python reads new emoji the same way.
FLAGS, SKIN_TONES = range(0x1F1E6, 0x1F200), range(0x1F3FB, 0x1F400)
SELECTORS = (range(0xFE00, 0xFE10), range(0xE0100, 0xE01F0))
UNSPACED_RANGES = (
    range(0x0E00, 0x1000),  # Thai, Lao, Tibetan
    range(0x1000, 0x10A0),  # Myanmar
    range(0x1780, 0x1800),  # Khmer
    range(0x3000, 0x3130),  # Kana, Bopomofo
    range(0x31F0, 0x3200),
    range(0x3400, 0xA4D0),  # Han, Yi
    range(0xF900, 0xFB00),
    range(0x20000, 0x40000),
)

# For each code point, 0 until it is met; then 32 * its first place in FOLDED + how many it folds to.
PLACES = np.zeros(0x110000, np.int32)
# From the lowest bits up: a folded character's UTF-8 (32), its length (8), kind (8) and combining class (8).
FOLDED = np.zeros(0x120000, np.int64)

_lock = threading.Lock()
_filled = 1


def fold(character: str) -> str:
    """Without case, composition, compatibility forms, or anything invisible.

    >>> [ascii(fold(character)) for character in "ßÉ\\xad"]
    ["'ss'", "'e\\\\u0301'", "''"]
    """
    if character in SPECIAL or character in RESPELLED:
        return RESPELLED.get(character, character)
    if unicodedata.category(character) == "Cf" or any(ord(character) in span for span in SELECTORS):
        return ""
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())


def kind_of(character: str) -> int:
    """For a character that is folded already."""
    code, category = ord(character), unicodedata.category(character)
    if character in SPECIAL:
        return SPECIAL[character]
    if code in SYMBOLS:
        return FLAG if code in FLAGS else MARK if code in SKIN_TONES else SYMBOL
    if category[0] == "M":
        return MARK
    if category[0] in "LN" or category == "Cn":
        return UNSPACED if code >= 0x0E00 and any(code in span for span in UNSPACED_RANGES) else LETTER
    if category in ("Sc", "So"):
        return SYMBOL
    return PUNCTUATION if category[0] in "PS" else SPACE


def _packed(character: str) -> int:
    encoded = character.encode("utf-8", "surrogatepass")
    facts = len(encoded) | kind_of(character) << 8 | unicodedata.combining(character) << 16
    return int.from_bytes(encoded, "little") | facts << 32


def meet(text: str) -> None:
    """Enter the characters of `text` in the tables."""
    global _filled
    with _lock:
        for character in set(text):
            if not PLACES[ord(character)]:
                parts = [_packed(part) for part in fold(character)]
                FOLDED[_filled : _filled + len(parts)] = parts
                PLACES[ord(character)] = 32 * _filled + len(parts)
                _filled += len(parts)


ASCII = np.array([_packed(chr(code).lower()) for code in range(128)], np.int64)
# The lower case of each byte that is a letter or a digit, else 0.
LOWER = np.zeros(256, np.uint8)
LOWER[:128] = np.where(ASCII >> 40 == LETTER, ASCII & 255, 0)
