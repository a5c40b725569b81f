"""What a message says: its headers, text, links and attachments. Any bytes at all can be read."""

import binascii
import codecs
import re
from collections.abc import Container
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from fast_mail_parser import ParseError, PyLazyMimePart, parse_email_tree, walk

from deciban.sources.mail import limits
from deciban.sources.mail.boxes import BOM, ENVELOPE, FIELD

_FIELD_END = re.compile(rb"\n(?![ \t])")
_NOT_TEXT = re.compile(rb">?%s|%s" % (ENVELOPE, FIELD))
_ESCAPED_FROM = re.compile(rb"\n>+From ")
_PART = re.compile(rb"\ncontent-type:", re.I)
# The parser gives up on base64 with a list's footer after it, and drops 8-bit bytes from quoted-printable.
# So it is shown this header under another name, and binascii decodes.
_ENCODING = re.compile(rb"\ncontent-transfer-encoding[ \t]*:", re.I)
_HIDDEN_ENCODING = "Content-Transfer-Coding"
_BASE64_END = re.compile(rb"=+|\n(?=[-_]{2})|\n\n(?![A-Za-z0-9+/=]{16})")
_NOT_BASE64 = re.sub(rb"[A-Za-z0-9+/]", b"", bytes(range(256)))
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]{1,40})""", re.I)
_MIME_HEADERS = (b"content-type", b"content-transfer-encoding", b"content-disposition")
# Mail programs write the larger set under the smaller one's name. The last five aren't charsets at all.
_CODEC_FOR = {"iso8859-1": "cp1252", "gb2312": "gb18030", "gbk": "gb18030", "euc_kr": "cp949"} | {
    "shift_jis": "cp932",
    **dict.fromkeys(
        ("ascii", "idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined"), "utf-8"
    ),
}


class Content(NamedTuple):
    headers: list[tuple[str, str]]  # Names in lower case, values decoded.
    texts: list[str]  # Of each part that a reader would see.
    links: list[str]
    parts: list[tuple[str, str]]  # The type and any file name of each.
    body: bytes  # Undecoded, and the same whatever kind of mailbox it has been in.


def read_content(raw: bytes, wanted: Container[bytes]) -> Content:
    """`wanted` has the names, in lower case, of the headers to read. No other has any effect."""
    fields, strays, body = _taken_apart(raw, wanted)
    head = b"\n" + b"\n".join(fields) if fields else b""
    try:
        parts = list(islice(walk(_parsed(head + b"\n\n" + body)), limits.MOST_PARTS))
    except ParseError:
        parts = [_parsed(_PART.sub(b"\nx:", head) + b"\n\n")]
    headers = [(_true_name(name), value) for name, values in parts[0].headers.items() for value in values]
    leaves = [part for part in parts if not part.children]
    readable = [part for part in leaves if _is_text(part.content_type) and part.encoded_size]
    share = limits.MOST_TEXT_BYTES // max(len(readable), 1)
    texts, links = [_decoded(strays[:share], "")] if strays else [], []
    for part in readable:
        text = _text_of(part, part.content or b"", share)
        if part.content_type.startswith("text/html"):
            from deciban.sources.mail.html import read_html

            text, found = read_html(text)
            links += found
        texts.append(text)
    if not any(part.encoded_size for part in leaves):  # The declared structure isn't there.
        texts.append(_text_of(parts[0], body, share))
    return Content(headers, texts, links, [(part.content_type, part.filename) for part in parts], body)


def _taken_apart(raw: bytes, wanted: Container[bytes]) -> tuple[list[bytes], bytes, bytes]:
    """The wanted fields, any lines among the headers that are no field, and the body."""
    raw = raw.removeprefix(BOM)
    if b"\r" in raw:
        raw = raw.replace(b"\r\n", b"\n") if b"\n" in raw else raw.replace(b"\r", b"\n")
    head, _, body = (b"\n" + raw).partition(b"\n\n")
    fields, strays = [], []
    for field in _FIELD_END.split(head):
        name, colon, value = field.partition(b":")
        name = name.rstrip().lower()
        if colon and (name in wanted or name in _MIME_HEADERS):
            fields.append(name + colon + value)
        elif not _NOT_TEXT.match(field):
            strays.append(field)
    if b">From " in body:  # Kinds of mbox escape it differently, and readers don't agree on undoing that.
        body = _ESCAPED_FROM.sub(b"\nFrom ", b"\n" + body)[1:]
    return fields[: limits.MOST_HEADERS], b"\n".join(strays).strip(), body[: limits.MOST_BODY_BYTES].rstrip()


def _parsed(message: bytes) -> PyLazyMimePart:
    """`message` has a line end before its first header."""
    if beyond := next(islice(_PART.finditer(message), limits.MOST_PARTS, None), None):
        message = message[: beyond.start()]
    *words, rest = message.split(b"=?", limits.MOST_ENCODED_WORDS)
    message = b"=?".join([*words, rest.replace(b"=?", b"= ?")]) if words else rest
    return parse_email_tree(_ENCODING.sub(b"\n%s:" % _HIDDEN_ENCODING.encode(), message)[1:], mode="lazy")


def _is_text(content_type: str) -> bool:
    return content_type.startswith("text/") or "/" not in content_type  # RFC 2045's default for a bad type.


def _true_name(name: str) -> str:
    return "content-transfer-encoding" if name == _HIDDEN_ENCODING else name


def _text_of(part: PyLazyMimePart, content: bytes, most: int) -> str:
    encoding = "".join(part.headers.get(_HIDDEN_ENCODING, ())[:1]).lower()
    if "base64" in encoding:
        content = _from_base64(content)
    elif "quoted-printable" in encoding:
        content = binascii.a2b_qp(content)
    declared = next(
        (values[0] for name, values in part.headers.items() if name.lower() == "content-type"), ""
    )
    return _decoded(content[:most], declared)


def _from_base64(content: bytes) -> bytes:
    """With whatever follows the encoded lines, such as a footer, as it is."""
    encoded, *footer = _BASE64_END.split(content.lstrip(), 1)
    digits = encoded.translate(None, _NOT_BASE64)
    whole = len(digits) - (len(digits) % 4 == 1)
    return b"".join([binascii.a2b_base64(digits[:whole] + b"=="), *footer])


def _decoded(content: bytes, content_type: str) -> str:
    charset = _CHARSET.search(content_type)
    return content.decode(_codec(charset[1]) if charset else "utf-8", "replace")


@lru_cache(256)
def _codec(charset: str) -> str:
    try:
        name = codecs.lookup(charset).name
        b"x".decode(name := _CODEC_FOR.get(name, name), "replace")  # Refuses such codecs as zlib.
    except LookupError:
        return "utf-8"
    return name
