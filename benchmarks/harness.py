"""Timing deciban beside a peer in one run. Each module here yields `Result`s from `run()`."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

DECIBAN = str(Path(sys.executable).with_name("deciban"))
# Public data sets, laid out as docs/benchmarks.md describes. Rows that need them are left out without them.
DATA = Path(os.environ.get("DECIBAN_DATA", Path(__file__).with_name("data")))


@dataclass(frozen=True)
class Result:
    """Lower `ours` is better. `target` is the least acceptable `theirs / ours`, if there is one."""

    work: str
    ours: float
    peer: str
    theirs: float
    target: float | None = 1.0
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    @property
    def missed(self) -> bool:
        return bool(self.target is not None and self.ratio < self.target)


def seconds(call: Callable[[], object], budget: float = 1.0, warm: bool = True) -> float:
    """The best time of at least two calls, and of as many more as fit in `budget` seconds."""
    times: list[float] = []
    start = time.perf_counter()
    while len(times) < 2 + warm or time.perf_counter() - start < budget:
        before = time.perf_counter()
        call()
        times.append(time.perf_counter() - before)
        if len(times) >= 1 + warm and times[-1] > 3 * budget:
            break
    return min(times)


def race(
    work: str, ours: Callable[[], object], peer: str, theirs: Callable[[], object], target: float | None = 1.0
) -> Result:
    return Result(work, seconds(ours), peer, seconds(theirs, warm=False), target)


def process(*command: object, stdin: Path | None = None, ok: Sequence[int] = (0,)) -> Callable[[], None]:
    """A call that runs a whole process, with its output discarded."""

    def run() -> None:
        with (stdin or Path(os.devnull)).open("rb") as source:
            ran = subprocess.run(
                list(map(str, command)), stdin=source, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
            )
        if ran.returncode not in ok:
            raise RuntimeError(f"{command} exited {ran.returncode}: {ran.stderr.decode(errors='replace')}")

    return run


def peak_megabytes(*command: object) -> float:
    """Resident memory. A child's peak starts at its parent's size, so a small process starts the command."""
    launcher = (
        "import resource, subprocess, sys\n"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(subprocess.check_output([sys.executable, "-c", launcher, *map(str, command)])) / 1024


def numpy_import() -> float:
    """The yardstick for start-up."""
    return seconds(process(sys.executable, "-c", "import numpy"))
