"""python benchmarks/run.py [SUBJECT...]: print each ratio as a Markdown row; exit 1 if a target is missed."""

import compileall
import importlib
import sys
from pathlib import Path

import deciban

HEADING = "| Work | deciban | Peer | Peer's | Ratio | Target |\n|---|--:|---|--:|--:|---|"
SUBJECTS = sorted(path.stem.removeprefix("time_") for path in Path(__file__).parent.glob("time_*.py"))


def amount(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        value, unit = (value * 1e3, "ms") if value >= 1e-3 else (value * 1e6, "µs")
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def main(subjects: list[str]) -> int:
    if unknown := set(subjects) - set(SUBJECTS):
        sys.exit(f"no subject {sorted(unknown)}; choose from {SUBJECTS}")
    compileall.compile_dir(Path(deciban.__file__).parent, quiet=1)  # As an installer would.
    missed = False
    for subject in subjects or SUBJECTS:
        print(f"\n### {subject}\n\n{HEADING}")
        for row in importlib.import_module(f"time_{subject}").run():
            target = "" if row.target is None else f"{row.target:.3g}" + " **missed**" * row.missed
            ours, theirs = amount(row.ours, row.unit), amount(row.theirs, row.unit)
            print(f"| {row.work} | {ours} | {row.peer} | {theirs} | {row.ratio:.3g} | {target} |", flush=True)
            missed |= row.missed
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
