"""Plain text as rows: one a file, one a line, or strings given outright."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import polars as pl

from deciban.columns.batch import TEXT
from deciban.sources import block, limits
from deciban.sources.block import Block, numbered
from deciban.sources.decoding import chunks, decoding, lines_of, whole_text
from deciban.sources.inputs import Input
from deciban.sources.options import ReadContext

LABEL, FILE = "label", "file"


def as_text(argument: str) -> str:
    """A path or an argument, without the lone surrogates that stand for its undecodable bytes."""
    return os.fsencode(argument).decode(errors="replace")


def read_documents(files: Sequence[tuple[Input, str | None]], context: ReadContext) -> Iterator[Block]:
    """Each file comes with its class, if it has one."""
    texts: list[str] = []
    size = start = 0
    quiet = ReadContext(context.options, context.expected)
    for end, (source, _) in enumerate(files, 1):
        texts.append(whole_text(source, quiet, limits.MOST_ROW_BYTES, "split it into smaller documents"))
        size += len(texts[-1])
        if size >= block.BLOCK_BYTES or end == len(files):
            yield _labelled(texts, files[start:end], context)
            texts, size, start = [], 0, end
    if quiet.notes:
        context.note(next(iter(quiet.notes)) + f" ({len(quiet.notes):,} of the documents aren't UTF-8)")


def _labelled(texts: list[str], files: Sequence[tuple[Input, str | None]], context: ReadContext) -> Block:
    names = [as_text(source.name) for source, _ in files]
    labels = pl.Series(context.expected.target or LABEL, [c and as_text(c) for _, c in files], pl.String)
    extra = [labels] if labels.count() else []
    caption = pl.DataFrame([pl.Series(FILE, names), *extra])
    return replace(_block(texts, names.__getitem__, context, *extra), caption=caption)


def read_lines(source: Input, context: ReadContext) -> Iterator[Block]:
    line = 1
    for chunk in chunks(source, context):
        with decoding(source, context):
            texts = [text.rstrip("\r\n") for text in lines_of(chunk)]
        yield _block(texts, numbered(f"{source.name}, line", line), context)
        line += len(texts)


def read_strings(texts: Sequence[str], context: ReadContext) -> Iterator[Block]:
    yield _block(list(map(as_text, texts)), numbered("text", 1), context)


def _block(texts: list[str], place: Callable[[int], str], context: ReadContext, *extra: pl.Series) -> Block:
    frame = pl.Series(context.expected.text_column or TEXT, texts, pl.String).to_frame().with_columns(extra)
    return Block(frame, place, frozenset(frame.columns))
