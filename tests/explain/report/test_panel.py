"""The what-if panel."""

import json

import numpy as np
import polars as pl
import pytest
from pages import agrees, chances, partial_rows
from support import EXAMPLES

from deciban import AutoBayes, NaiveBayes
from deciban.export.report import scorecard

pytestmark = pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")


def test_the_panel_equals_predict_proba(opened, model, mixed):
    page = opened(model)
    for row in partial_rows(mixed(8, 1, blanks=0.2).drop("label")):
        agrees(page, model, row)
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
    assert page.inner_text("#verdict b") == f"{model.classes_[expected.argmax()]}: {expected.max():.1%}"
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


@pytest.fixture(scope="module")
def many_classes():
    """Twelve classes that only several columns together tell apart, with blanks; and some rows."""
    rng = np.random.default_rng(0)
    x, kinds = rng.normal(size=(3, 900)), rng.integers(3, size=900)
    labels = (x[0] * x[1] > 0) + 2 * (x[1] > x[2]) + 4 * ((kinds + (x[0] > 0)) % 3)
    x[rng.random(x.shape) < 0.05] = np.nan
    rows = pl.DataFrame({"a": x[0], "b": x[1], "c": x[2], "kind": np.array(list("pqr"))[kinds]}).fill_nan(
        None
    )
    return AutoBayes().fit(rows, labels, rng.choice([0.3, 1, 1, 2], 900)), rows


@pytest.mark.parametrize("left_out", [None, "b"])
def test_groups_of_many_classes_are_worked_out_from_counts(opened, many_classes, monkeypatch, left_out):
    model, rows = many_classes
    offered = [name for name in rows.columns if name != left_out]
    monkeypatch.setattr("deciban.export.report.data.columns_that_fit", lambda *_: set(offered))
    page = opened(model)
    assert page.evaluate("data.scorecard.tables.some(table => table.group)")
    for row in [*rows[offered].head(8).iter_rows(named=True), *partial_rows(rows[offered].tail(8))]:
        agrees(page, model, row)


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


def test_the_panel_in_firefox(firefox, opened_in_firefox, models, mixed, reviews):
    def shown():
        return json.loads(firefox.find_element("id", "verdict").get_attribute("data-probabilities"))

    for model, rows in (
        (models("auto"), mixed(6, 1, blanks=0.2)),
        (AutoBayes().fit(reviews, "label"), reviews),
    ):
        page = opened_in_firefox(model)
        for row in partial_rows(rows.head(6).drop("label")):
            agrees(page, model, row)
    firefox.find_element("id", "clear").click()
    firefox.find_element("css selector", "[aria-label=review]").send_keys("so-so café")
    firefox.find_element("css selector", "[aria-label=stars]").send_keys("1.5")
    np.testing.assert_allclose(
        shown(), model.predict_proba([{"review": "so-so café", "stars": 1.5}])[0], atol=1e-5
    )


def test_going_back_leaves_the_fields_and_the_answer_in_step(opened, models):
    model = models("textbook")
    page = opened(model)
    opening = (
        "() => [...document.querySelectorAll('input, select')].map(field => [field.value, field.checked])"
    )
    before = page.evaluate(opening), chances(page)
    page.get_by_label("size", exact=True).fill("9")
    page.get_by_label("Slide visits").press("End")
    page.get_by_label("colour", exact=True).select_option("red")
    page.select_option("#focus", index=(int(page.input_value("#focus")) + 1) % 3)
    page.goto("about:blank")
    page.go_back()
    page.evaluate("new Promise(requestAnimationFrame)")
    assert (page.evaluate(opening), chances(page)) == before


@pytest.fixture(scope="module")
def wide():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    return NaiveBayes().fit(pl.DataFrame(rng.normal(labels[:, None] / 5, size=(200, 45))), labels)


def test_typical_values_and_an_empty_search(opened, wide):
    page = opened(wide)
    opening = chances(page)
    page.fill("#find-control", "column_33")
    page.click("#typical")
    page.fill("#find-control", "")
    assert chances(page) == opening
    for search, section in (("#find-control", "#what-if"), ("#find-column", "#columns")):
        page.fill(search, "zebra")
        assert "No column's name has “zebra”" in page.inner_text(section)


@pytest.mark.parametrize("width", [390, 1280])
def test_the_keyboards_focus_stays_in_sight(opened, wide, width):
    in_sight = """() => {
      const { left, top, width, height } = document.activeElement.getBoundingClientRect();
      const there = document.elementFromPoint(left + width / 2, top + height / 2);
      return document.activeElement.contains(there) && document.activeElement !== document.body;
    }"""
    page = opened(wide)
    page.set_viewport_size({"width": width, "height": 400})
    for section, n_shown in (("#columns", 15), ("#what-if", 20)):
        for _ in range(2):  # The second press shows the last of them, and the button goes.
            page.locator(section).get_by_text("Show more columns").press("Enter")
            assert page.evaluate(in_sight)
        assert (
            page.locator(f"{section} :is(h3, [type=number])")
            .nth(2 * n_shown)
            .evaluate("e => e.matches(':focus')")
        )
    for _ in range(20):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate(in_sight)


def test_a_slider_speaks_its_value_and_follows_the_rows(opened, transactions):
    model, rows, _ = transactions
    page = opened(model)
    slider, amounts = page.get_by_label("Slide amount"), []
    for _ in range(3):
        slider.press("ArrowLeft")
        amounts.append(float(page.get_by_label("amount", exact=True).input_value()))
        assert float(slider.get_attribute("aria-valuetext")) == amounts[-1]
    assert 0 < rows["amount"].is_between(amounts[2], amounts[0]).mean() < 0.1


def test_the_likeliest_of_many_classes_stands_out(opened, transactions):
    page = opened(transactions[0])
    page.click("#clear")
    page.select_option("#focus", label="Gym")
    page.get_by_label("description").fill("petrol")
    assert page.inner_text("#verdict b").startswith("Fuel: ")
    assert "Gym: " in page.inner_text("#verdict")
    in_view = [title.split()[0] for title in page.locator("#words h3:visible").all_inner_texts()]
    assert in_view[:2] == ["Gym", "Fuel"]


def test_an_odd_value_gets_a_note(opened, models):
    def note_on(name):
        return page.inner_text("#" + page.get_by_label(name, exact=True).get_attribute("aria-describedby"))

    page = opened(model := models("auto with families"))
    assert page.locator(".remark:not(:empty)").count() == 0
    agrees(page, model, {"shop": "S 12", "size": 40, "spread": -900, "calls": 1})
    assert "doesn't list that value" in note_on("shop")
    assert all("outside the range" in note_on(name) for name in ("size", "spread"))
    assert note_on("calls") == ""
    page.get_by_label("colour", exact=True).select_option(label="(another value)")
    assert "left out" in note_on("colour")
    page.get_by_label("visits", exact=True).fill("-1")
    assert "can't be below 0" in note_on("visits")
