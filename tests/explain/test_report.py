import datetime as dt
import json
import shutil

import numpy as np
import polars as pl
import pytest
from commands import EXAMPLES, run

from deciban import AutoBayes, NaiveBayes
from deciban.export.report import scorecard

pytestmark = pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = "</script><img src=x onerror=document.title='run'><b>{{7*7}}"
# As the reader would, but without a round trip for each field. Only a column that has no tick for it
# treats a blank as left out.
FILL = """values => {
  for (const field of document.querySelectorAll('#controls .inputs > :first-child')) {
    const value = values[field.ariaLabel], tick = field.parentNode.querySelector('[type=checkbox]');
    field.value = value ?? '';
    field.dispatchEvent(new Event('input'));
    if (value === null && tick) tick.click();
  }
}"""


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium isn't installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report on a phone. The page may raise no error, ask for nothing and not scroll sideways."""
    page, path, trouble = (
        browser.new_page(viewport={"width": 390, "height": 800}),
        tmp_path / "report.html",
        [],
    )
    page.on("pageerror", lambda error: trouble.append(error.stack))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))

    def open_report(model, *data):
        model.report(path, *data)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.evaluate("window.Chart && [...waiting.keys()].forEach(draw)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.close()
    assert trouble == []


def chances(page):
    return json.loads(page.get_attribute("#verdict", "data-probabilities"))


def agrees(page, model, row):
    typed = {
        name: value.isoformat() if isinstance(value, dt.datetime) else value for name, value in row.items()
    }
    page.evaluate(FILL, typed)
    np.testing.assert_allclose(chances(page), model.predict_proba([row])[0], atol=1e-5)
    *parts, total = page.eval_on_selector_all(
        "[data-decibans]", "lines => lines.map(l => +l.dataset.decibans)"
    )
    if np.isfinite([*parts, total]).all():
        assert sum(parts) == pytest.approx(total, abs=1e-3)


def test_the_panel_equals_predict_proba(opened, model, mixed):
    page, rng = opened(model), np.random.default_rng(0)
    for row in mixed(8, 1, blanks=0.2).drop("label").iter_rows(named=True):
        agrees(page, model, {name: value for name, value in row.items() if rng.random() < 0.8})
    page.click("#clear")
    np.testing.assert_allclose(chances(page), model.tables()["prior"]["probability"])


def test_setting_and_blanking_by_hand(opened):
    penguins = pl.read_csv(EXAMPLES / "penguins.csv")
    model = AutoBayes().fit(penguins, "species")
    page = opened(model, penguins, "species")
    page.click("#clear")
    page.get_by_label("island", exact=True).select_option("Dream")
    page.get_by_label("bill_length_mm", exact=True).fill("44.5")
    expected = model.predict_proba([{"island": "Dream", "bill_length_mm": 44.5}])[0]
    np.testing.assert_allclose(chances(page), expected, atol=1e-5)
    page.select_option("#focus", label="Chinstrap")
    assert page.inner_text("#verdict b") == f"Chinstrap: {expected[1]:.1%}"
    page.get_by_label("bill_length_mm", exact=True).fill("")
    np.testing.assert_allclose(chances(page), model.predict_proba([{"island": "Dream"}])[0], atol=1e-5)
    counts = page.locator("#confusion td:not(.corner)").all_inner_texts()
    assert sum(map(int, counts)) == len(penguins)


def test_a_blank_that_is_evidence(opened):
    rows = {"x": [None] * 40 + [1.0, 2.0] * 30, "z": ["a", "b"] * 50}
    model = AutoBayes().fit(rows, [1] * 38 + [0] * 62)
    page = opened(model)
    agrees(page, model, {"x": None})
    assert chances(page)[1] > 0.8
    agrees(page, model, {"z": "a"})
    assert chances(page)[1] < 0.5


@pytest.mark.parametrize("name", ["auto", "wide group"])
def test_columns_that_do_not_fit_count_as_absent(opened, models, mixed, monkeypatch, name):
    monkeypatch.setattr(scorecard, "MOST_NUMBERS", 1500)
    page = opened(models(name))
    offered = page.evaluate("data.controls.map(control => control.name)")
    assert 1 < len(offered) < 12
    assert "Always left out here" in page.inner_text("#what-if")
    for row in mixed(3, 1).select(offered).iter_rows(named=True):
        agrees(page, models(name), row)


def test_markup_stays_text(opened):
    rows = pl.DataFrame(
        {
            MARKUP: [MARKUP, "a"] * 3,
            "__proto__": ["a", "b"] * 3,
            "words": [[MARKUP + "x"], ["b"]] * 3,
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


def test_many_columns(opened):
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    model = NaiveBayes().fit(pl.DataFrame(rng.normal(size=(60, 2000))), labels)
    page = opened(model)
    assert page.locator("canvas").count() <= 40
    page.click("#clear")
    page.fill("#find-control", "column_1999")
    agrees(page, model, {"column_1999": 1.5})


def test_many_classes(opened):
    rng, labels = np.random.default_rng(0), np.arange(1000) % 100
    rows = pl.DataFrame({"x": labels + rng.normal(size=1000), "kind": [f"k{n % 9}" for n in labels]})
    model = NaiveBayes().fit(rows, labels)
    page = opened(model, rows, labels)
    agrees(page, model, {"x": 41.2, "kind": "k5"})
    assert page.evaluate("distributionChart(data.columns[0], 7).data.datasets.length") == 2


@pytest.mark.parametrize("model", [AutoBayes(), NaiveBayes()], ids=repr)
def test_a_text_model_shows_its_words(opened, model):
    page = opened(model.fit(pl.read_csv(EXAMPLES / "messages.csv"), "label"))
    text = "Claim your free prize now"
    page.get_by_label("text", exact=True).fill(text)
    assert page.locator(".chip").count() >= 5
    assert model.classes_[np.argmax(chances(page))] == "spam"


@pytest.mark.parametrize("model", [AutoBayes(), NaiveBayes("lda"), NaiveBayes("qda")], ids=repr)
def test_gaussian_blocks(opened, model):
    rng, labels = np.random.default_rng(0), np.arange(300) % 3
    values = rng.normal(size=(300, 1)) * 5 + rng.normal(size=(300, 4)) + np.eye(4)[labels] * 2
    rows = pl.DataFrame(values, list("abcd")).with_columns(pl.col("d") + 1e6)
    page = opened(model.fit(rows, labels))
    assert page.evaluate("data.scorecard.blocks.length") == 1
    for row in [*rows.head(6).iter_rows(named=True), {"a": 1e4, "b": 0, "c": -50}]:
        agrees(page, model, row)
        agrees(page, model, {name: value for name, value in row.items() if rng.random() < 0.7})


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
