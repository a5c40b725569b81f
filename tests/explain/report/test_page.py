"""The report's charts, tables and layout."""

import re
import shutil

import numpy as np
import polars as pl
import pytest
from commands import EXAMPLES, run
from pages import agrees

from deciban import AutoBayes, NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")

MARKUP = "</script><img src=x onerror=document.title='run'><b>{{7*7}}"
# What reaches outside the window or its own box, has no width, or is a word split over two lines.
CUT_OFF = """() => {
  const found = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const boxes = 'nav, nav *, .card, .scrolls, table, .line, .db-bar, .signed';
  for (const node of [...document.querySelectorAll(boxes)].filter(node => node.checkVisibility())) {
    const { right, width } = node.getBoundingClientRect();
    const isNarrow = node.matches('.signed') && width < 50;
    if (right > innerWidth || node.scrollWidth > node.clientWidth + 1 || isNarrow) {
      found.push(node.outerHTML.slice(0, 80));
    }
  }
  while (texts.nextNode()) {
    const text = texts.currentNode, range = new Range();
    for (const word of text.parentNode.checkVisibility() ? text.data.matchAll(/\\w+/g) : []) {
      range.setStart(text, word.index);
      range.setEnd(text, word.index + word[0].length);
      if (range.getClientRects().length > 1) found.push(word[0]);
    }
  }
  return found;
}"""
# For each chart, whether it has ink and lies within its frame.
DRAWN = """canvases => canvases.map(canvas => {
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
  copy.drawImage(canvas, 0, 0);
  const pixels = copy.getImageData(0, 0, canvas.width, canvas.height).data;
  const [own, frame] = [canvas, canvas.parentNode].map(node => node.getBoundingClientRect());
  return pixels.some(Boolean) && own.right <= frame.right + 1 && own.bottom <= frame.bottom + 1;
})"""


def rows_of(table):
    return table.evaluate("table => [...table.rows].map(row => [...row.cells].map(cell => cell.textContent))")


def card(page, column):
    return page.locator(
        "#columns .card", has=page.locator("h3", has_text=re.compile(f"^{re.escape(column)}"))
    )


def counts(page, column):
    card(page, column).get_by_text("Counts of rows").click()
    return rows_of(card(page, column).locator("table"))


@pytest.mark.parametrize("data", ["transactions", "mixed"])
def test_nothing_is_cut_off(opened, transactions, models, mixed, data):
    page = opened(*(transactions if data == "transactions" else (models("auto"), mixed(200, 1), "label")))
    page.eval_on_selector_all("details", "all => all.forEach(details => { details.open = true; })")
    page.wait_for_selector("#coverage table")
    for width in (1280, 768, 390):
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")  # As the charts shrink.
        assert page.evaluate(CUT_OFF) == []


def test_printing_draws_every_chart(opened, transactions):
    page = opened(*transactions)
    page.set_viewport_size({"width": 1280, "height": 800})
    page.locator("#what-if").scroll_into_view_if_needed()
    page.emulate_media(media="print")
    assert not all(drawn := page.eval_on_selector_all("canvas", DRAWN))
    watch = f"all => addEventListener('beforeprint', () => {{ window.printed = ({DRAWN})(all); }})"
    page.eval_on_selector_all("canvas", watch)
    page.pdf(format="A4")
    assert page.evaluate("printed") == [True] * len(drawn)
    page.set_viewport_size({"width": 718, "height": 1000})  # A4, within the usual margins.
    assert page.evaluate("dispatchEvent(new Event('beforeprint')) && printed") == [True] * len(drawn)


def test_amounts_are_spread_out_and_counted(opened, transactions):
    model, rows, _ = transactions
    page = opened(model)
    page.select_option("#focus", label="Coffee")
    heads, *ranges, total = counts(page, "amount")
    assert (heads[:3], total[1:]) == (["amount", "Coffee", "all other classes"], [
        str((rows["category"] == "Coffee").sum()), str((rows["category"] != "Coffee").sum())
    ])  # fmt: skip
    for label, coffee, others, _ in ranges:
        span = re.sub("^under", "-inf to", label).replace("or more", "to inf")
        within = rows.filter(pl.col("amount").is_between(*map(float, span.split(" to ")), closed="left"))
        assert (int(coffee), int(coffee) + int(others)) == (
            (within["category"] == "Coffee").sum(),
            len(within),
        )
        assert len(within) < 0.2 * len(rows)
    assert card(page, "date (hour)").locator("canvas").count() == 0
    assert "tells nothing" in card(page, "date (hour)").inner_text()


def test_directions_counts_and_a_column_with_no_evidence(opened):
    rng, labels = np.random.default_rng(0), np.tile(["stay", "stay", "leave"], 200)
    leaves = labels == "leave"
    rows = pl.DataFrame(
        {
            "price": rng.normal(leaves),
            "years": rng.normal(-1.0 * leaves),
            "plan": np.where(rng.random(600) < np.where(leaves, 0.8, 0.3), "monthly", "yearly").tolist(),
            "coin": ["heads"] * 300 + ["tails"] * 300,
        }
    ).with_columns(pl.when(pl.int_range(600) >= 30).then("plan"))
    page = opened(NaiveBayes().fit(rows, labels))

    def direction(column):
        return page.inner_text(f".direction[data-column={column}]")

    assert direction("price") == "Higher values push toward “leave”."
    assert direction("years") == "Higher values push away from “leave”."
    assert re.match(r"Toward “leave”: monthly \(\+.*Away: yearly \(−", direction("plan"))
    by_plan = {plan: cells[:2] for plan, *cells in counts(page, "plan")}
    assert by_plan["monthly"] == [
        str((rows["plan"].filter(own) == "monthly").sum()) for own in (leaves, ~leaves)
    ]
    assert by_plan["left out"] == ["10", "20"]
    assert card(page, "coin").locator("canvas").count() == 1
    assert "says nothing" in card(page, "coin").inner_text()
    page.select_option("#focus", label="stay")
    assert direction("price") == "Higher values push away from “stay”."


def test_choosing_a_threshold(opened, models, mixed):
    model, rows = models("textbook"), mixed(500, 2).drop("shop", "when", "size")
    page, truth = opened(model, rows, "label"), (rows["label"] == "c1").to_numpy()
    chance = model.predict_proba(rows.drop("label"))[:, 1]
    page.select_option("#focus", label="c1")

    def outcome(threshold):
        return [
            [(own & flags).sum() for flags in (chance >= threshold, chance < threshold)]
            for own in (truth, ~truth)
        ]

    def chosen(aim, **fields):
        page.select_option("#aim", aim)
        for field, value in fields.items():
            page.fill("#" + field.replace("_", "-"), str(value))
        expected = outcome(float(page.inner_text("#threshold-answer b")))
        assert [list(map(int, row[1:])) for row in rows_of(page.locator("#threshold table"))[1:]] == expected
        return np.ravel(expected)

    hits, misses, alarms, _ = np.array([outcome(step / 100) for step in range(100)]).reshape(-1, 4).T
    found, _, false, _ = chosen("precision", least=85)
    assert found / (found + false) >= 0.85
    assert found >= hits[hits >= 0.85 * (hits + alarms)].max()
    found, missed, false, _ = chosen("recall", least=90)
    assert found / (found + missed) >= 0.9
    assert false <= alarms[hits >= 0.9 * truth.sum()].min()
    _, missed, false, _ = chosen("cost", miss_cost=7, alarm_cost=2)
    assert 7 * missed + 2 * false <= (7 * misses + 2 * alarms).min()
    page.fill("#miss-cost", "-1")
    assert "Give two costs" in page.inner_text("#threshold-answer")


def test_markup_stays_text(opened):
    rows = pl.DataFrame(
        {
            MARKUP: [MARKUP, "a"] * 3,
            "__proto__": ["a", "b"] * 3,
            "words": [[MARKUP + "x"] * 4, ["b"] * 4] * 3,
            f"{MARKUP}y": [MARKUP, "b"] * 3,
        }
    )
    model = NaiveBayes(joint=[(MARKUP, "__proto__")]).fit(rows, f"{MARKUP}y")
    page = opened(model, rows, f"{MARKUP}y")
    page.select_option("#focus", label=MARKUP)
    for part in ("h1", "#what-if", "#words", "#columns", "#pairs", "#quality", "#about"):
        assert MARKUP in page.inner_text(part)
    assert page.locator("img").count() == 0
    assert page.title() == f"What predicts {MARKUP}y"
    agrees(page, model, {MARKUP: MARKUP})
    assert "<img" not in model._repr_html_()
    assert "&lt;img" in model._repr_html_()


def test_a_heat_map_holds_the_models_probabilities(opened):
    model = NaiveBayes(joint=[("Golfer", "Fedora")], alpha=0).fit(
        pl.read_csv(EXAMPLES / "spies.csv"), "Spy", "Count"
    )
    cells = opened(model).locator("#heat-maps td:not(.corner)").all_inner_texts()
    assert sorted(map(int, cells)) == [0, 14, 20, 50]


@pytest.mark.parametrize("estimator", [AutoBayes, NaiveBayes])
def test_one_class_and_constant_columns(opened, estimator):
    rows = {"x": [7, 7, 7], "colour": ["red"] * 3, "blank": [None] * 3}
    assert "1 class" in opened(estimator().fit(rows, ["a"] * 3), rows, ["a"] * 3).inner_text("header")


@pytest.mark.usefixtures("scratch")
def test_the_command(tmp_path):
    shutil.copy(EXAMPLES / "penguins.csv", "d.csv")
    run("train d.csv -t species --textbook -q")
    assert run("report model.deciban d.csv").code == 0
    assert "How good it is" in (tmp_path / "report.html").read_text("utf-8")
    assert run("report model.deciban d.csv -o d.csv").refused("also an input")
    assert run("report model.deciban -o d.csv").refused("isn't a web page")
    assert (tmp_path / "d.csv").read_bytes() == (EXAMPLES / "penguins.csv").read_bytes()
    assert [run("report model.deciban -o page").code for _ in range(2)] == [0, 0]
