"""What each of the user's arguments is, and so which reader gets it."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

import polars as pl

from deciban.columns.spelling import Lookup, loose
from deciban.runtime.errors import DecibanError, unknown
from deciban.sources.block import Block
from deciban.sources.decoding import first_lines
from deciban.sources.formats import documents
from deciban.sources.inputs import Input, expand, files_under
from deciban.sources.options import ReadContext

_BY_SUFFIX = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv"], "delimited"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"], "workbook"),
    **dict.fromkeys([".parquet", ".pq", ".arrow", ".feather", ".ipc"], "columnar"),
    **dict.fromkeys([".jsonl", ".ndjson"], "json_lines"),
    ".json": "json",
    ".arff": "arff",
}
_MODULES = {"json": "json_rows", "json_lines": "json_rows", "lines": "documents"}
_LIKE_A_PATH = re.compile(r"[^\s:@]*(?:/[^\s:@]*|\.[A-Za-z][A-Za-z0-9]{1,6})")


@dataclass(frozen=True)
class Part:
    """A file, or a run of documents. `read` starts afresh each time."""

    read: Callable[[], Iterator[Block]]
    inputs: Sequence[Input] = ()
    format: str = "documents"

    @property
    def is_json(self) -> bool:
        return self.format.startswith("json")


def find_parts(arguments: Sequence[str], context: ReadContext) -> list[Part]:
    pairs = arguments and all("=" in text and not _exists(text) for text in arguments)
    if pairs and context.expected.from_model:
        names = Lookup(context.expected.names)
        if not context.expected.text_column or all(names.find(text.split("=")[0]) >= 0 for text in arguments):
            return [Part(partial(_read_pairs, arguments, context), format="pairs")]
    parts: list[Part] = []
    for argument in arguments:
        if context.expected.text_column and not _exists(argument) and not _names_a_file(argument):
            parts.append(Part(partial(documents.read_strings, [argument], context), format="strings"))
            continue
        for path in expand(argument):
            parts += _folder(path, context) if Path(path).is_dir() else [_file(Input(path), context)]
    if len(parts) > 1 and all(part.format == "document" for part in parts):  # They are read together.
        return [_documents([(part.inputs[0], None) for part in parts], context)]
    return parts


def _exists(argument: str) -> bool:
    return argument == "-" or os.path.lexists(argument)


def _names_a_file(argument: str) -> bool:
    """So that a mistyped name is an error, not a text to classify."""
    return bool(_LIKE_A_PATH.fullmatch(argument)) or Path(argument.lower()).suffix in _BY_SUFFIX


def _documents(
    files: list[tuple[Input, str | None]], context: ReadContext, format: str = "documents"
) -> Part:
    return Part(partial(documents.read_documents, files, context), [source for source, _ in files], format)


def _folder(folder: str, context: ReadContext) -> list[Part]:
    sources = [Input(path) for path in files_under(folder)]
    tables = [source for source in sources if source.suffix in _BY_SUFFIX]
    if len(tables) * 2 > len(sources):
        return [_file(source, context) for source in tables]
    places = [source.path.relative_to(folder).parts for source in sources]
    files = [(s, place[0] if len(place) > 1 else None) for s, place in zip(sources, places, strict=True)]
    labelled = [file for file in files if file[1]]
    if not (labelled or (sources and context.expected.text_column)):
        raise DecibanError(f"{folder} holds no tables, and no subfolder of documents for each class")
    if not context.expected.from_model and (outside := len(files) - len(labelled)):
        context.warn(folder, f"{folder}: {outside:,} files outside the classes' subfolders were left out")
    return [_documents(files if context.expected.from_model else labelled, context)]


def _file(source: Input, context: ReadContext) -> Part:
    format = _format_of(source, context)
    if format == "document":
        return _documents([(source, None)], context, format)
    module = import_module(f"deciban.sources.formats.{_MODULES.get(format, format)}")
    return Part(partial(getattr(module, f"read_{format}"), source, context), [source], format)


def _format_of(source: Input, context: ReadContext) -> str:
    """By what the file holds, for many a .xls is a CSV, and many a .json has one object a line."""
    if "[Content_Types].xml" in source.members or "mimetype" in source.members:
        return "workbook"
    start = source.head(6)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return "workbook"
    if start == b"ARROW1" or (
        start.startswith(b"PAR1") and not start.isalnum() and start[4:5] not in b",;\t"
    ):
        return "columnar"
    if context.options.lines:
        return "lines"
    lines = [line.strip() for line in first_lines(source, context, 4096, least=3)[:100]]
    lines = [line for line in lines if line and not line.startswith(("%", "//", "```"))] or [""]
    declared = _BY_SUFFIX.get(source.suffix)
    if declared == "arff" or lines[0][:9].lower() == "@relation":
        return "arff"
    if lines[0].startswith('{"') and lines[0].rstrip(",").endswith("}") and len(lines) > 1:
        return "json_lines"
    if declared in ("json", "json_lines") or re.match(r'(?:\[\s*)?\{\s*"|\[\s*\[', "".join(lines[:3])):
        return "json_lines" if declared == "json_lines" and lines[0][:1] == '"' else "json"
    if context.expected.text_column and not declared:
        names = {loose(cell.strip('"')) for cell in re.split("[,;\t|]", lines[0][:10_000])}
        if names.isdisjoint(map(loose, context.expected.kinds)) and context.options.header is None:
            return "lines" if source.piped else "document"
    if lines[0][:5].lower() in ("<html", "<!doc", "<?xml", "<tabl", "%pdf-"):
        raise DecibanError(f"{source.name} is a web page or XML, not a table; save it as CSV or xlsx")
    return "delimited"


def _read_pairs(pairs: Sequence[str], context: ReadContext) -> Iterator[Block]:
    """One row, from COLUMN=VALUE."""
    names = context.expected.names
    lookup, row = Lookup(names), {}
    for pair in pairs:
        name, _, value = documents.as_text(pair).partition("=")
        if (place := lookup.find(name)) < 0:
            raise unknown("column", name, names)
        row[names[place]] = [value or None]
    yield Block(pl.DataFrame(row, dict.fromkeys(row, pl.String)), lambda _: "the command line")
