"""Bytes to text, under the labels and encodings that mail programs write. Any bytes at all can be read."""

import binascii
import codecs
import re
from contextlib import suppress
from functools import lru_cache

import webencodings

_NOT_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined")
_SUPERSETS = {"gbk": "gb18030", "gb2312": "gb18030", "iso2022_jp": "iso2022_jp_ext"}
_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_META = re.compile(rb"""<(?:meta|\?xml)[^<>]{0,200}?(?:charset|encoding)\s*=\s*["']?([\w.:-]{1,40})""", re.I)
_WORD = re.compile(r"=\?([^?\s*]+)[^?\s]*\?([bBqQ])\?([^?]*)\?=(?:\s+(?==\?))?")
_WORDS = re.compile(f"(?:{_WORD.pattern})+")
_BASE64_END = re.compile(rb"\n(?=[-_]{2})|\n\n(?![A-Za-z0-9+/=]{4,}\s*$)|=\s*\n(?![A-Za-z0-9+/=]{8,}$)", re.M)
_NOT_BASE64 = re.sub(rb"[A-Za-z0-9+/=]", b"", bytes(range(256)))


def decoded(content: bytes, label: str = "", html: bool = False) -> str:
    """Programs write ASCII or Latin-1 when they don't know, so other signs outrank those labels."""
    codec = _MARKS.get(content[:2]) or _MARKS.get(content[:3]) or _codec(label)
    if not content.isascii():  # Text in another charset is hardly ever valid UTF-8, even in part.
        if codec.startswith(("cp125", "iso8859", "koi8")) and _is_utf8(content):
            codec = "utf-8"
        elif codec == "utf-8" and content.decode(errors="ignore").isascii():
            codec = "cp1252"
    if codec == "cp1252":
        if b"\x1b$" in content:  # ISO 2022's escapes name their charset.
            return decoded(content, "iso-2022-kr" if b"\x1b$)C" in content else "iso-2022-jp")
        # UTF-16 couldn't have named itself in ASCII.
        if html and not content.isascii() and (meta := _META.search(content)) and b"16" not in meta[1]:
            codec = _codec(meta[1].decode())
    if content.isascii() and codec == "cp1252":  # Its codec goes through a table, ten times as slowly.
        return content.decode("ascii")
    return content.decode(codec, "replace")


def _is_utf8(content: bytes) -> bool:
    """It may have been cut in the middle of its last character."""
    try:
        return not codecs.utf_8_decode(content)[0].isascii()
    except UnicodeDecodeError:
        return False


@lru_cache(256)
def _codec(label: str) -> str:
    """By WHATWG's labels, and then Python's, which has those that browsers refuse, such as UTF-7."""
    label = label.encode("ascii", "ignore").decode().lower()
    for name in (label, re.sub(r"^(?:x-)?(?:cp|win(?:dows)?|ms|ibm)[-_]?(?=\d)", "cp", label), label[2:]):
        known = webencodings.lookup(name)
        with suppress(LookupError, ValueError):
            codec = (known.codec_info if known and known.name != "replacement" else codecs.lookup(name)).name
            if codec not in _NOT_CHARSETS:
                b"x".decode(codec, "replace")  # Refuses such codecs as zlib.
                return _SUPERSETS.get(codec, codec)
    return "cp1252"


def header_text(value: str, label: str = "") -> str:
    """One line, from a header's bytes as Latin-1. Outside RFC 2047's words, they are UTF-8 or `label`."""
    content = value.encode("latin-1")
    text = decoded(content, "" if _is_utf8(content) or "16" in label else label)
    return " ".join(_WORDS.sub(_from_words, text).split())


def _from_words(run: re.Match[str]) -> str:
    """Neighbours are decoded together, as a character may be split between them."""
    pieces: list[tuple[str, bytearray]] = []
    for label, kind, text in _WORD.findall(run[0]):
        if not pieces or pieces[-1][0] != label or "2022" in label:
            pieces.append((label, bytearray()))
        content = text.encode(errors="replace")
        pieces[-1][1].extend(from_base64(content) if kind in "bB" else binascii.a2b_qp(content, header=True))
    return "".join([decoded(bytes(content), label) for label, content in pieces])


def from_base64(content: bytes) -> bytes:
    """With whatever follows the encoded lines, such as a list's footer, as it is."""
    encoded, *footer = _BASE64_END.split(content.lstrip(), 1)
    runs = encoded.translate(None, _NOT_BASE64).split(b"=")  # Some writers pad every line.
    whole = [binascii.a2b_base64(run[: len(run) - (len(run) % 4 == 1)] + b"==") for run in runs if run]
    return b"\n".join([b"".join(whole), *footer])
