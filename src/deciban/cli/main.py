"""The `deciban` command: finds the subcommand, and turns whatever goes wrong into one line.

A subcommand is a module here with `add_arguments(parser)` and `run(args)`, which returns an exit code or
None. It may set `ERROR_EXIT`. Only the chosen module is imported, and it imports the engine inside `run`.
"""

import argparse
import atexit
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, NoReturn

import deciban
from deciban.cli.saving import STOP_SIGNALS, handling, saved_path
from deciban.runtime.errors import DecibanError, DecibanWarning, unknown
from deciban.runtime.terminal import printable

COMMANDS = {
    "train": "make a model from labelled data",
    "predict": "give each row its likeliest class and every class's probability",
    "explain": "show the evidence behind a prediction",
    "show": "print what a model has learned",
    "evaluate": "measure how good a model is",
    "drift": "show how far new data has moved from what a model learned",
    "report": "write a model's report as one HTML page",
    "learn": "add labelled rows to a model",
    "forget": "take rows back out of a model",
    "merge": "add models together",
    "relabel": "rename, join or drop classes",
    "export": "write a model as SQL",
    "mail": "filter spam",
    "compile": "compile the inner loops for this machine, as installing does",
}
# As a shell reports a death by SIGINT or SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


class UsageError(DecibanError):
    """The command line itself is wrong."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def main(argv: Sequence[str] | None = None) -> int:
    name, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name == "help":
        name, arguments = (arguments[0], [*arguments[1:], "--help"]) if arguments else ("--help", [])
    command = None
    if argv is None:  # Run as a command. Garbage collection would only slow imports and the exit.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # Its idle threads would spin on our cores.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    saved_path.set(None)
    try:
        with _warnings_as_lines(), _stoppable(own_process=argv is None):
            if name in COMMANDS:
                command = import_module(f"deciban.cli.{name}")
                code = command.run(_parse(name, command, arguments))
            else:
                code = _about(name)
            sys.stdout.flush()
    except BaseException as error:
        code = _exit_code(error, getattr(command, "ERROR_EXIT", 2 if isinstance(error, UsageError) else 1))
    return int(code or 0)


def _exit_code(error: BaseException, failure: int) -> int:
    """Says what went wrong. Only a command that has changed no model may fail."""
    if path := saved_path.get():
        code, line = 0, f"warning: {path} was saved, but the output is incomplete: {_describe(error)}"
    elif isinstance(error, SystemExit):  # How argparse ends --help, too.
        code, line = int(error.code or 0), ""
    elif isinstance(error, KeyboardInterrupt | BrokenPipeError):
        code, line = _INTERRUPTED if isinstance(error, KeyboardInterrupt) else _PIPE_CLOSED, ""
    elif isinstance(error, DecibanError | OSError | MemoryError):
        code, line = failure, f"error: {_describe(error)}"
    else:
        raise error
    if line and not isinstance(error, BrokenPipeError):
        with suppress(OSError, AttributeError):  # Standard error may be full, or closed and so None.
            say(line)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # The interpreter would try again on its way out, and then exit 120.
            with suppress(OSError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return code


def say(line: str) -> None:
    """Tell the user something on standard error, apart from the results."""
    clear = "\r\x1b[K" if sys.stderr.isatty() else ""  # There may be a line of progress.
    print(clear + printable(line), file=sys.stderr, flush=True)


def _parse(name: str, command: Any, arguments: list[str]) -> argparse.Namespace:
    parser = Parser(
        prog=f"deciban {name}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.add_arguments(parser)
    # Options may stand between file names, except beside `mail`'s actions, where argparse can't have that.
    return parser.parse_args(arguments) if name == "mail" else parser.parse_intermixed_args(arguments)


def _about(request: str) -> int:
    if request in ("-V", "--version"):
        print(f"deciban {deciban.__version__}")
    elif request in ("-h", "--help"):
        print(f"usage: deciban COMMAND ...\n\n{deciban.__doc__}\n\ncommands:")
        print("\n".join(f"  {name:10}{summary}" for name, summary in COMMANDS.items()))
        print("\ndeciban COMMAND --help gives a command's options; deciban --version, the version.")
    else:
        raise UsageError(str(unknown("command", request, COMMANDS)))
    return 0


def _describe(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "out of memory; use fewer columns or classes, or a larger machine"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return "interrupted" if isinstance(error, KeyboardInterrupt | SystemExit) else str(error)


@contextmanager
def _warnings_as_lines() -> Iterator[None]:
    said: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in said:  # Each batch of a file may give the same one.
            said.add(str(message))
            say(f"warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", DecibanWarning)
        warnings.showwarning = show
        yield


@contextmanager
def _stoppable(own_process: bool) -> Iterator[None]:
    """Let `kill` unwind as Ctrl-C does, so that no draft of a file is left behind."""
    with handling(lambda number, _: sys.exit(128 + number), signal.SIGTERM) as afterwards:
        try:
            yield
        finally:
            if own_process and saved_path.get():  # A signal during shutdown would set the exit code.
                afterwards.update(dict.fromkeys(STOP_SIGNALS, signal.SIG_IGN))
