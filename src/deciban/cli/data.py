"""What the commands that take DATA share."""

import argparse
import os
import signal
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deciban.cli.main import UsageError, say
from deciban.runtime.errors import DecibanError
from deciban.runtime.progress import progress

if TYPE_CHECKING:
    from deciban.columns.kinds import Kind
    from deciban.sources.stream import TableStream

DATA_HELP = "files, globs or folders, or - for standard input"
_BYTES_A_STEP = 30  # Of a file, for each turn of a kernel's loop that it will take at the very least.


def add_model_and_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    kinds = f"{DATA_HELP}; COL=VALUE...; for a text model, texts or documents"
    parser.add_argument("data", nargs="*", metavar="DATA", help=kinds)
    add_embedding_option(parser)


def add_embedding_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--embedding", metavar="FOLDER", help="where the model's embedding is, if it has moved"
    )


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading", "Each is worked out from the file, unless given.").add_argument
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")
    add("--skip", type=int, default=0, metavar="N", help="lines to pass over, above the table")
    add("--separator", metavar="CHAR", help="what stands between cells: one character, or tab")
    add("--encoding", metavar="E", help="as utf-8, cp1252 or shift_jis")
    add(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help="the decimal mark, . or , where 1,234 could be either",
    )
    add("--dates", choices=["day-first", "month-first", "year-first"], help="the order in 01/02/03")
    add("--ragged", choices=["keep", "skip"], help="what to do with a line of too few or too many cells")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--lines", action="store_true", help="each line is one text")
    add("--exact-labels", action="store_true", help="keep apart labels that differ only in case")


def open_data(
    arguments: Sequence[str],
    args: argparse.Namespace,
    model: Any = None,
    *,
    target: str | None = None,
    weight: str | None = None,
    kinds: "Mapping[str, Kind] | None" = None,
    wants_labels: bool = True,
) -> "TableStream":
    """With a `model`, its kinds rule, and the frames hold only its columns, under its names."""
    from deciban.runtime.kernels import expect
    from deciban.sources.options import Expected, ReadOptions
    from deciban.sources.stream import TableStream

    if hasattr(signal, "siginterrupt"):  # Once Polars is loaded, Ctrl-C wouldn't end a wait for input.
        signal.siginterrupt(signal.SIGINT, True)
    given = {name: getattr(args, name) for name in ReadOptions.__dataclass_fields__ if hasattr(args, name)}
    options = ReadOptions(**given, command_line=True)
    if model is None:
        expected = Expected(kinds or {}, target, weight)
    else:
        schema, known = model.model_.schema, model.kinds_
        used = set(schema.used)
        columns: dict[str, Kind | None] = {
            name: known.get(name) if name in used or name not in known else "identifier"
            for name in schema.names
        }
        target = target or model.target_ or (None if "label" in columns else "label")
        mixed_text = "text" in known.values() and len(used) > 1
        expected = Expected(
            columns,
            target,
            weight or model.weight_,
            from_model=True,
            wants_labels=wants_labels,
            classes=model.classes_.tolist(),
            levels=model.levels,
            unused=[entry.column for entry in model.summary() if not entry.used] if mixed_text else (),
            trained=schema.conventions,
        )
    stream = TableStream(arguments or ["-"], options, expected, lambda note: say(f"note: {note}"))
    expect(sum(source.size for source in stream.inputs) / _BYTES_A_STEP)
    if weight and stream.weight is None:
        raise stream.alignment.missing(weight, "weight")
    return stream


@contextmanager
def showing_progress(stream: "TableStream", doing: str) -> Iterator[None]:
    with progress() as show:
        stream.watchers.append(lambda _: show(f"{doing}: {stream.n_rows:,} rows, {stream.share_read:.0%}"))
        yield


def check_output(path: str | None, inputs: Iterable[Any]) -> None:
    """Refuse, before any work is done, to write over an input or where nothing can be written.

    An input is a path, or a stream that has `inputs`.
    """
    if path is None or path == "-":
        return
    output = Path(path)
    if output.is_dir() or not output.resolve().parent.is_dir():
        problem = "is a folder" if output.is_dir() else "is in a folder that doesn't exist"
        raise DecibanError(f"{path} {problem}; name a file to write")
    if not output.is_file():
        return
    for given in inputs:
        is_stream = hasattr(given, "inputs")  # 0 is standard input's descriptor.
        names = [0 if source.piped else source.name for source in given.inputs] if is_stream else [given]
        if any(_is_same(output, name) for name in names):
            raise DecibanError(f"{path} is also an input, and would be lost; write to another file")


def _is_same(output: Path, name: str | int) -> bool:
    try:
        return os.path.samestat(output.stat(), os.stat(name))  # noqa: PTH116
    except (OSError, ValueError):  # It is a text to classify, not a file.
        return False


def pair(text: str, form: str) -> tuple[str, str]:
    """An option's NAME=VALUE. The name may have an = in it, as the label <=50K does."""
    name, equals, value = text.rpartition("=")
    if not equals:
        raise UsageError(f"{text!r} should have the form {form}")
    return name, value


def number_pair(text: str, form: str) -> tuple[str, float]:
    name, value = pair(text, form)
    try:
        return name, float(value)
    except ValueError:
        raise UsageError(f"{text!r} should have the form {form}, ending in a number") from None
