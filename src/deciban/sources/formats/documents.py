"""Plain text as rows: one a file, one a line, or strings given outright."""

import os
from collections.abc import Iterator, Sequence

import polars as pl

from deciban.columns.batch import TEXT
from deciban.sources import block, limits
from deciban.sources.block import Block, numbered
from deciban.sources.decoding import chunks, decoding, lines_of, whole_text
from deciban.sources.inputs import Input
from deciban.sources.options import Context

LABEL, FILE = "label", "file"


def as_text(argument: str) -> str:
    """A path or an argument, without the lone surrogates that stand for its undecodable bytes."""
    return os.fsencode(argument).decode(errors="replace")


def read_documents(files: Sequence[tuple[Input, str | None]], context: Context) -> Iterator[Block]:
    """Each file comes with its class, if it has one."""
    texts: list[str] = []
    size = start = 0
    quiet = Context(context.options, context.expected)
    for end, (source, _) in enumerate(files, 1):
        texts.append(whole_text(source, quiet, limits.MOST_ROW_BYTES, "split it into smaller documents"))
        size += len(texts[-1])
        if size >= block.BLOCK_BYTES or end == len(files):
            yield _labelled(texts, files[start:end], context)
            texts, size, start = [], 0, end
    if quiet.notes:
        context.note(next(iter(quiet.notes)) + f" ({len(quiet.notes):,} of the documents aren't UTF-8)")


def _labelled(texts: list[str], files: Sequence[tuple[Input, str | None]], context: Context) -> Block:
    names = [as_text(source.name) for source, _ in files]
    labels = pl.Series(
        context.expected.target or LABEL, [label and as_text(label) for _, label in files], pl.String
    )
    extra = [labels] if labels.count() else []
    frame = _frame(texts, context).with_columns(extra)
    return Block(
        frame,
        names.__getitem__,
        frozenset(frame.columns),
        caption=pl.DataFrame([pl.Series(FILE, names), *extra]),
    )


def read_lines(source: Input, context: Context) -> Iterator[Block]:
    line = 1
    for chunk in chunks(source, context):
        with decoding(source, context):
            frame = _frame([text.rstrip("\r\n") for text in lines_of(chunk)], context)
        yield Block(frame, numbered(f"{source.name}, line", line), frozenset(frame.columns))
        line += len(frame)


def read_strings(texts: Sequence[str], context: Context) -> Iterator[Block]:
    frame = _frame(list(map(as_text, texts)), context)
    yield Block(frame, numbered("text", 1), frozenset(frame.columns))


def _frame(texts: list[str], context: Context) -> pl.DataFrame:
    return pl.Series(context.expected.text_column or TEXT, texts, pl.String).to_frame()
