"""Where the table starts in a grid of cells: under any title, with or without a header."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from deciban.columns.batch import positional_names
from deciban.columns.intake import check_width
from deciban.columns.spelling import loose
from deciban.columns.values.patterns import looks_typed
from deciban.columns.values.words import NO_VALUE, PLAIN_TRUTHS, tidy
from deciban.runtime.errors import DecibanError
from deciban.sources.options import ReadContext

# A row's first line, counted from 1, and its cells.
Record: TypeAlias = tuple[int, list[str]]

SAMPLE_ROWS = 200
_TOP_ROWS = 40  # A header is looked for among these.
_COLUMNS_EXAMINED = 200


@dataclass(frozen=True)
class TableLayout:
    names: list[str]
    header: list[str] | None  # As `key` spells it, to know it when it comes again.
    first_line: int  # Where the data starts.
    spare: frozenset[int] = frozenset()  # Columns with no name and no values, as after a trailing separator.
    spelled: Sequence[str] = ()  # The header as it stands.


def key(cells: Sequence[str]) -> list[str]:
    spelled = [cell.strip().lstrip("\ufeff").strip('"').casefold() for cell in cells]
    while spelled and not spelled[-1]:
        spelled.pop()
    return spelled


def filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell and not cell.isspace())


def find_layout(records: Sequence[Record], name: str, context: ReadContext) -> TableLayout:
    rows = [(line, cells) for line, cells in records if filled(cells)]
    if not rows:
        raise DecibanError(f"{name} is empty; a table needs rows")
    check_width(name, max(len(cells) for _, cells in rows))
    grid = [cells for _, cells in rows]
    typed = _typed_columns(grid)
    top = _top_row(grid, typed, context)
    named = _is_header(grid[top], grid[top + 1 :], typed, context)
    if top:
        context.note(f"{name}: the table starts at line {rows[top][0]}; what is above was left out")
    if not named:
        width = Counter(map(len, grid[top:])).most_common(1)[0][0]
        if context.options.header is None and not context.expected.from_model:
            context.note(f"{name} has no header, so its columns are column_1 to column_{width}")
        spare = _spare_columns([""] * width, grid[top:]) & {width - 1}
        return TableLayout(list(positional_names(width)), None, rows[top][0], spare)
    header, body = grid[top], rows[top + 1 :]
    line, last = rows[top]
    if body and (_is_ruler(body[0][1]) or (len(body) > 2 and _is_units(body[0][1], typed))):
        (line, last), body = body[0], body[1:]
        context.warn((name, "units"), f"{name}, line {line}: left out, as part of the header")
    data = [cells for _, cells in body]
    if len(body) > 2 and _has_row_names(header, data):
        header = ["", *header]
    if not header[0].strip() and len(header) > 2 and _numbers_rows([cells[0].strip() for cells in data]):
        context.row_numbers = column_names(header)[0]
    after = next((start for start, _ in records if start > line), line + 1 + "".join(last).count("\n"))
    return TableLayout(column_names(header), key(grid[top]), after, _spare_columns(header, data), grid[top])


def column_names(header: Sequence[str]) -> list[str]:
    """Tidied; an unnamed column goes by its position, and a repeated name gets a number."""
    tidied = [" ".join(tidy(name).split()) for name in header]
    # Polars would take * and ^...$ for patterns.
    tidied = [name + "_" * (name == "*" or name[:1] + name[-1:] == "^$") for name in tidied]
    taken, names, times = set(tidied), {}, Counter[str]()
    for place, given in enumerate(tidied, 1):
        base = name = given or f"column_{place}"
        while name in names or (name != given and name in taken):
            times[base] += 1
            name = f"{base}_{times[base] + 1}"
        names[name] = place
    return list(names)


def _is_value(cell: str) -> bool:
    return looks_typed(cell.strip()) or cell.strip()[:20].lower() in PLAIN_TRUTHS


def _is_present(cell: str) -> bool:
    return cell.strip()[:20].lower() not in NO_VALUE


def _typed_columns(grid: list[list[str]]) -> list[int]:
    """Those that hold numbers, dates or truths in the lower rows."""
    lower = grid[min(len(grid) // 2, _TOP_ROWS) :][:30]
    typed = []
    for place in range(min(max(map(len, lower)), _COLUMNS_EXAMINED)):
        cells = [row[place] for row in lower if place < len(row) and _is_present(row[place])]
        if cells and sum(map(_is_value, cells)) >= 0.7 * len(cells):
            typed.append(place)
    return typed


def _values_in(cells: list[str], typed: list[int]) -> list[bool]:
    given = [cells[place] for place in typed if place < len(cells)]
    return [_is_value(cell) for cell in given if _is_present(cell)]


def _known_names(cells: list[str], context: ReadContext) -> int:
    return len({loose(name) for name in context.expected.names} & {loose(cell[:500]) for cell in cells})


def _top_row(grid: list[list[str]], typed: list[int], context: ReadContext) -> int:
    """The header, or else the first row of data."""
    if context.options.skip:
        return 0
    width = Counter(map(len, grid)).most_common(1)[0][0]
    usual = sorted(map(filled, grid))[len(grid) // 2]
    candidates: list[int] = []
    for place, cells in enumerate(grid[:_TOP_ROWS]):
        values, count = _values_in(cells, typed), filled(cells)
        remark = cells[0].startswith(("#", "```", "//")) and (len(cells) != width or count < usual)
        sparse = place + 1 < len(grid) and count * 2 <= usual and (len(cells) < width or filled(cells[:1]))
        data_with_blanks = values and all(values) and len(cells) == width and (count > 1 or width == 2)
        if (remark or sparse) and not data_with_blanks and _known_names(cells, context) * 2 <= count:
            continue
        if sum(values) * 2 > len(values) and len(cells) >= width and not sparse:
            named = _known_names(cells, context) > 0  # Names can be years, too.
            candidates += [place] if named or not candidates else []
            break
        candidates.append(place)
        if not typed and len(candidates) == 3:
            break
    return _likeliest_header(grid, candidates, context) if candidates else 0


def _likeliest_header(grid: list[list[str]], candidates: list[int], context: ReadContext) -> int:
    """The first with the most known names, unless it only names groups of the columns under it."""
    known = {place: _known_names(grid[place], context) for place in candidates}
    best = [place for place in candidates if known[place] == max(known.values())]
    names = {place: len(set(key(grid[place])) - {""}) for place in best}
    first, second = best[0], best[min(1, len(best) - 1)]
    spelled = key(grid[first])
    repeated = (i for i, cell in enumerate(spelled) if cell and cell in spelled[max(i - 9, 0) : i])
    grouped = all(spelled[i - 1] == spelled[i] for i in repeated)
    values_again = spelled[0] and any(key(row)[:1] == spelled[:1] for row in grid[first + 1 :])
    narrow = len(grid[first]) + 1 < len(grid[second])
    fewer_names = names[first] * 2 <= names[second] == filled(grid[second]) > 2
    if narrow or (grouped and fewer_names and not values_again):
        return _likeliest_header(grid, best[1:], context)
    return first


def _is_header(cells: list[str], below: list[list[str]], typed: list[int], context: ReadContext) -> bool:
    if context.options.header is not None:
        return context.options.header
    if _known_names(cells, context):
        return True
    if context.expected.text_column and len(cells) == 1:  # Texts to classify, one a line.
        return len(cells[0].split()) < 3
    values, expected = _values_in(cells, typed), set(context.expected.names)
    if expected and expected <= set(positional_names(len(cells) + 2)) and (any(values) or not values):
        return False
    if values:
        return not all(values) or _counts_up([cells[place].strip() for place in typed if place < len(cells)])
    # All words: a name, unlike a value, doesn't come again in its own column.
    spelled = key(cells)
    others = [row for row in map(key, below) if row != spelled]
    again = [
        any(row[place : place + 1] == [cell] for row in others) for place, cell in enumerate(spelled[:50])
    ]
    # A repeated value beside a sentence is a label and its text, not a header.
    beside_prose = len(again) == 2 and any(again) and any(len(cell.split()) > 3 for cell in spelled)
    return (sum(again) * 2 <= len(again) and not beside_prose) or len(spelled) == 1


def _counts_up(cells: list[str]) -> bool:
    """Names such as 0, 1, 2 or 2019, 2020, 2021."""
    if len(cells) < 3 or not (cells[0] == "0" or (cells[0].isdecimal() and "1900" < cells[0] < "2100")):
        return False
    return cells == [str(int(cells[0]) + step) for step in range(len(cells))]


def _is_units(cells: list[str], typed: list[int]) -> bool:
    """Whether a row has units, such as kg or (m), over the numbers, and no values elsewhere."""
    over = [cells[place].strip() for place in typed if place < len(cells)]
    if any(map(_is_value, over)) or not filled(over):
        return False
    rest = [cell.strip() for place, cell in enumerate(cells[:_COLUMNS_EXAMINED]) if place not in typed]
    bare = all(cell in ("", "-") or cell[0] in "([" for cell in rest)
    return bare and sum(cell == "-" or _is_present(cell) for cell in over) > 1


def _is_ruler(cells: list[str]) -> bool:
    """The line that Markdown and databases draw under a header."""
    return "---" in "".join(cells) and not "".join(cells).strip("-:+| ")


def _has_row_names(header: list[str], body: list[list[str]]) -> bool:
    """R writes one name fewer than it has columns."""
    one_more = all(len(cells) == len(header) + 1 for cells in body) and any(cells[-1] for cells in body)
    return one_more and len({cells[0] for cells in body}) == len(body)


def _numbers_rows(cells: list[str]) -> bool:
    """Whether the cells are row numbers: distinct whole numbers, in any order and with any gaps."""
    return len(set(cells)) == len(cells) > 2 and all(
        cell == "0" or ("1" <= cell[:1] <= "9" and cell.isdecimal()) for cell in cells
    )


def _spare_columns(header: list[str], body: list[list[str]]) -> frozenset[int]:
    unnamed = [place for place, name in enumerate(header) if not name.strip()]
    return frozenset(p for p in unnamed if not any(filled(cells[p : p + 1]) for cells in body))
