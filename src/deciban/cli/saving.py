"""The point after which a command has changed a model, and so must not report failure.

A script that sees a failure tries again, and would then count the same rows twice.
"""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM
saved_path: ContextVar[str | None] = ContextVar("saved_path", default=None)


def save_model(model: Any, path: str | Path) -> None:
    """Save and record it as one step, which Ctrl-C and `kill` can't come between."""
    may_block = Path(path).is_fifo()
    with nullcontext() if may_block else handling(signal.SIG_IGN, *STOP_SIGNALS):
        model.save(path)
        saved_path.set(str(path))


@contextmanager
def handling(handler: Any, *numbers: int) -> Iterator[dict[int, Any]]:
    """Give these signals a handler for a while. Yields the handlers that will be set afterwards."""
    before: dict[int, Any] = {}
    try:
        with suppress(ValueError):  # Only the main thread may, and only it is interrupted.
            for number in numbers:
                before[number] = signal.signal(number, handler)
        yield before
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier or signal.SIG_DFL)
