"""A case, drawn as signed bars from the prior to the verdict."""

import math
from collections.abc import Iterator, Mapping

from deciban.explain.reasons import Case, Reason
from deciban.runtime.wording import clipped, counted, padded, percent, signed, times, width_of

_SLIGHT = 0.05  # Decibans that print as zero.
_FIGURES_WIDTH, _LEAST_SPAN = 35, 14
_MOST_NAMED = 8


def draw(case: Case, most: int, width: int, plain: bool = False) -> list[str]:
    """Up to `most` reasons, and the sum of the rest. `plain` keeps the bars to ASCII."""
    winner, runner_up = clipped(case.winner, 30), clipped(case.runner_up, 30)
    if case.winner is case.runner_up:
        return [f"{winner}, the only class."]
    first, second = map(percent, case.probabilities)
    lines = [f"{winner} ({first}), ahead of {runner_up} ({second})"]
    if case.hopeless:
        return [*lines, "  Every class is ruled out, so the priors stand."]
    known = [reason for reason in case.reasons if reason.known or abs(reason.decibans) > 1e-9]
    shown = known if len(known) <= most + 1 else [r for r in known[:most] if abs(r.decibans) >= _SLIGHT]
    rows = [("before any evidence", case.prior), *((_named(reason), reason.decibans) for reason in shown)]
    if rest := known[len(shown) :]:
        rows.append((f"{counted(len(rest), 'other')} together", sum(reason.decibans for reason in rest)))
    rows.append(("verdict", case.verdict))
    lines += ["", *_chart(rows, winner, runner_up, width, plain)]
    notes = list(_left_out(case.reasons))
    if not any(reason.known for reason in case.reasons):
        notes.append("  Nothing here is known to the model, so it is unsure: these are only the priors.")
    return lines + [""] * bool(notes) + notes


def next_question(information: Mapping[str, float]) -> list[str]:
    """From each unknown column's expected decibans, the best first."""
    name, decibans = next(iter(information.items()), ("", 0.0))
    line = f"  Most useful to know next: {clipped(name, 40)}, which would add about {decibans:.1f} decibans."
    return [line] if decibans >= _SLIGHT else []


def _named(reason: Reason) -> str:
    return f"{reason.term}: {reason.value}" if reason.value else reason.term


def _chart(rows: list[tuple[str, float]], winner: str, runner_up: str, width: int, plain: bool) -> list[str]:
    block, half_left, half_right, axis, rule = "###|-" if plain else "█▐▌│─"
    room = max(width - _FIGURES_WIDTH - 5, 35)
    names = [clipped(name, max(width - 3, 40)) for name, _ in rows]
    name_width = max(each for each in map(width_of, names) if each <= room - _LEAST_SPAN)
    span = min(room - name_width, 40)
    finite = [0.0, *(decibans for _, decibans in rows[:-1] if math.isfinite(decibans))]
    verdict = min(rows[-1][1], 3 * max(map(abs, finite)))  # A long verdict would dwarf its reasons.
    low, high = -min(finite), max(*finite, verdict, 1.0)
    left = math.ceil(span * low / (low + high))
    scale = 2 * (span - 1) / (low + high)
    heading = f"decibans  {clipped(winner, 14)} against {clipped(runner_up, 14)}"
    lines = [f"  {'':{name_width + span + 2}}  {heading}"]
    for name, (_, decibans) in zip(names, rows, strict=True):
        halves = min(round(min(abs(decibans) * scale, 2 * span)), 2 * (left if decibans < 0 else span - left))
        whole, half = block * (halves // 2), halves % 2
        against, towards = (half_left * half + whole, "") if decibans < 0 else ("", whole + half_right * half)
        bar = f"{against:>{left}}{axis}{towards:<{span - left}}"
        if width_of(name) > name_width:  # It gets a line of its own.
            lines.append(f"  {name}")
            name = ""
        lines.append(
            f"  {padded(name, name_width)} {bar}  {signed(decibans):>8}  {_odds(decibans, runner_up)}"
        )
    lines.insert(-1, "  " + rule * (name_width + span + 12))
    return lines


def _odds(decibans: float, runner_up: str) -> str:
    if math.isinf(decibans):
        return f"rules out {runner_up}"
    if abs(decibans) < _SLIGHT:
        return "no difference"
    return times(decibans) + (" as likely" if decibans > 0 else " less likely")


def _left_out(reasons: list[Reason]) -> Iterator[str]:
    unknown = [reason for reason in reasons if not reason.known]
    missing = [reason.term for reason in unknown if reason.plain is None]
    new = [f"{reason.term}: {reason.plain}" for reason in unknown if reason.plain is not None]
    for why, names in (("missing", missing), ("new to the model", new)):
        if names:
            some = ", ".join(clipped(name, 40) for name in names[:_MOST_NAMED])
            more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
            yield f"  Left out, as {why}: {some}{more}"
