"""Answers from any part of a row. The oracles are the data's own shares, and the process that made it."""

import numpy as np
import polars as pl
import pytest
from commands import EXAMPLES, run
from numpy.testing import assert_allclose
from support import chance, log_loss, mixed

from deciban import AutoBayes, DecibanError, NaiveBayes, load, read_table

pytestmark = pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")


def flags(n, seed=0):
    """Five copies of a flag that is right 9 times in 10, and an independent one that is right 3 in 4."""
    rng = np.random.default_rng(seed)
    y = rng.random(n) < 0.5
    strong, weak = (np.where(y ^ (rng.random(n) < wrong), "on", "off") for wrong in (0.1, 0.25))
    return pl.DataFrame({**{f"copy{i}": strong for i in range(5)}, "weak": weak, "y": y})


@pytest.fixture(scope="module")
def copies():
    return AutoBayes().fit(flags(6000), "y")


@pytest.fixture(scope="module")
def every_kind():
    return AutoBayes({"visits": "poisson"}).fit(mixed(1500), "y")


def partial_rows(n, seed=1):
    rng, rows = np.random.default_rng(seed), mixed(n, seed).drop("y").to_dicts()
    return [
        {k: v for k, v in row.items() if rng.random() < share}
        for row, share in zip(rows, rng.random(n), strict=True)
    ]


@pytest.mark.parametrize("rest", ["absent", "blank", "new"])
@pytest.mark.parametrize("n_copies", [1, 2, 4])
def test_copies_say_as_much_as_one(copies, n_copies, rest):
    others = (
        {} if rest == "absent" else dict.fromkeys(copies.feature_names_in_, None if rest == "blank" else "?!")
    )
    row = others | {f"copy{i}": "on" for i in range(n_copies)}
    assert chance(copies, row, True) == pytest.approx(0.9, abs=0.025)
    assert chance(copies, row | {"weak": "on"}, True) == pytest.approx(27 / 28, abs=0.015)


def test_one_level_alone_gives_its_share(every_kind):
    rows = mixed(1500)
    for (colour,), part in rows.drop_nulls("colour").group_by("colour"):
        assert chance(every_kind, {"colour": colour}, "a") == pytest.approx(
            (part["y"] == "a").mean(), abs=0.02
        )


def test_two_columns_that_matter_only_together():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(rng.normal(size=(4000, 6)), schema=list("uvwxyz"))
    model = AutoBayes().fit(rows, (rows["u"] * rows["v"] + 0.3 * rows["w"] > 0).to_numpy())
    assert chance(model, {"u": 1.5, "v": 1.5}, True) > 0.9 > 0.1 > chance(model, {"u": 1.5, "v": -1.5}, True)
    assert model.next_questions([{"u": 1.5}])["column"][0] == "v"


@pytest.mark.parametrize(
    "known", [["note"], ["x"], ["note", "flag"], ["colour", "wait", "visits"]], ids="+".join
)
def test_close_to_a_refit_on_the_known_columns(every_kind, known):
    test, refit = mixed(1500, 5), AutoBayes().fit(mixed(1500).select(*known, "y"), "y")
    assert log_loss(every_kind, test[known], test["y"]) < 1.05 * log_loss(refit, test[known], test["y"])


def test_a_rows_answer_does_not_depend_on_its_batch(every_kind):
    rows = [row for row in partial_rows(30) if row]
    alone = [every_kind.predict_proba([row])[0] for row in rows]
    assert_allclose(every_kind.predict_proba(rows), alone, atol=1e-12)
    among_full = mixed(300, 2, blanks=0).drop("y").to_dicts() + rows
    assert_allclose(every_kind.predict_proba(among_full)[300:], alone, atol=1e-12)


def test_the_reasons_add_up(every_kind):
    rows = partial_rows(30)
    lines = every_kind.explain(rows)
    odds = 10 ** (
        lines.group_by("row", "label", maintain_order=True).agg(pl.sum("decibans"))["decibans"] / 10
    )
    odds = odds.to_numpy().reshape(30, 3)
    assert_allclose(odds / odds.sum(axis=1, keepdims=True), every_kind.predict_proba(rows), atol=1e-9)
    assert not lines.filter(pl.col("term") != "note").select("row", "term", "label").is_duplicated().any()


def test_saving_and_merging_keep_the_answers(every_kind, tmp_path):
    rows, table = partial_rows(30), mixed(1500)
    every_kind.save(tmp_path / "model")
    halves = [every_kind.blank().partial_fit(half, "y") for half in table.iter_slices(750)]
    for same in (load(tmp_path / "model"), halves[0].merge(halves[1])):
        assert_allclose(same.predict_proba(rows), every_kind.predict_proba(rows), atol=1e-9)
    changed, more = load(tmp_path / "model"), mixed(200, 7)
    changed.partial_fit(more, "y").forget(more, "y")
    assert_allclose(changed.predict_proba(rows), every_kind.predict_proba(rows), atol=0.005)


def test_a_column_that_comes_after_the_fit():
    rows = flags(6000)
    model = AutoBayes().fit(rows[:2000].drop("weak"), "y").partial_fit(rows[2000:], "y")
    assert chance(model, {"weak": "on"}, True) == pytest.approx(0.75, abs=0.03)


def test_a_blank_is_evidence_only_in_a_usual_pattern():
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.3
    skipped = rng.random(3000) < np.where(y, 0.6, 0.05)  # A whole section of the form.
    rows = {f"asked{i}": rng.normal(size=3000) for i in range(6)}
    rows |= {f"section{i}": np.where(skipped, np.nan, rng.normal(size=3000)) for i in range(6)}
    model, empty = AutoBayes().fit(rows, y), dict.fromkeys(rows)
    usual = empty | {f"asked{i}": 0.0 for i in range(6)}
    assert chance(model, usual, True) == pytest.approx(y[skipped].mean(), abs=0.05)
    assert chance(model, empty, True) == pytest.approx(y.mean())
    assert chance(model, empty | {"asked0": 0.0}, True) == pytest.approx(y.mean(), abs=0.03)
    assert chance(model, {f"asked{i}": 0.0 for i in range(6)}, True) == pytest.approx(y.mean(), abs=0.03)


def test_a_column_that_goes_blank_is_as_good_as_absent():
    rows = flags(6000).with_columns(size=pl.Series(np.random.default_rng(0).normal(size=6000)))
    few = rows["y"].not_() & (rows["y"].not_().cum_sum() <= 7)
    model = AutoBayes().fit(rows.with_columns(rows["size"].set(few, None)), "y")
    assert chance(model, {"copy0": "on", "size": None}, True) == pytest.approx(
        chance(model, {"copy0": "on"}, True)
    )


def test_a_new_value_of_a_number_that_is_also_a_code():
    rng = np.random.default_rng(0)
    code = 2 * rng.integers(60, size=8000)
    y = rng.random(8000) < 1 / (1 + np.exp(-rng.normal(0, 2.5, 120)[code] - (code - 60) / 40))
    model = AutoBayes().fit({"code": code, "noise": rng.normal(size=8000)}, y)
    assert "codes" in model.summary()["code"].note
    for value in (10, 64, 100):
        assert chance(model, {"code": value}, True) == pytest.approx(y[code == value].mean(), abs=0.05)
    assert chance(model, {"code": 111}, True) != pytest.approx(y.mean(), abs=0.01)


def test_values_that_stand_apart_keep_their_meaning():
    model = AutoBayes().fit(read_table(EXAMPLES / "transactions.csv"), "category")
    assert chance(model, {"amount": 2500}, "Salary") > 0.8
    rng = np.random.default_rng(0)
    amounts, kinds = (
        np.append(rng.normal(30, 10, 600), rng.normal(900, 5, 10)),
        [*rng.choice(list("abcdef"), 600), *"z" * 10],
    )
    assert chance(AutoBayes().fit({"amount": amounts}, kinds), {"amount": 900}, "z") > 0.8


def test_the_next_question_is_not_a_copy_of_an_answer(copies):
    first = copies.next_questions([{"weak": None}])
    entropy = -(0.9 * np.log10(0.9) + 0.1 * np.log10(0.1))
    assert first["information"][0] == pytest.approx(10 * (np.log10(2) - entropy), abs=0.1)
    second = copies.next_questions([{"copy0": "on"}])
    assert second["column"].to_list()[0] == "weak"
    assert len(second) == 5
    assert second["information"][1] < second["information"][0] / 5


@pytest.mark.parametrize("estimator", [AutoBayes(), NaiveBayes(joint=[("colour", "wait")])], ids=repr)
def test_every_kind_of_column_can_be_asked(estimator):
    rows = mixed(600)
    ranked = estimator.fit(rows, "y").next_questions([{"x": 0.5}])
    assert set(ranked["column"]) == set(rows.columns) - {"x", "y"}
    assert ranked["information"].is_sorted(descending=True)
    assert (ranked["information"] > 0).all()
    assert estimator.next_questions(rows.drop_nulls()[:1]).is_empty()
    with pytest.raises(DecibanError, match="one row"):
        estimator.next_questions(rows)


def test_the_explain_command_names_the_next_question(copies, tmp_path):
    copies.save(tmp_path / "model")
    assert "Most useful to know next: weak" in run(f"explain {tmp_path / 'model'} copy0=on").out


def test_the_explain_command_names_every_missing_column(tmp_path):
    rng = np.random.default_rng(0)
    a, b = rng.integers(4, size=(2, 2000))
    rows = {"a": [f"a{each}" for each in a], "b": [f"b{each}" for each in b]}
    AutoBayes().fit(rows, (a + b) % 2 + (a == 0) + rng.random(2000) > 1.2).save(tmp_path / "model")
    assert "Left out, as missing: b\n" in run(f"explain {tmp_path / 'model'} a=a0").out


@pytest.fixture(scope="module")
def telling_blanks():
    """Income is mostly blank in one class."""
    rng = np.random.default_rng(0)
    y = rng.random(1000) < 0.5
    x = rng.normal(size=(3, 1000)) + y
    x[0, rng.random(1000) < np.where(y, 0.7, 0.1)] = np.nan
    rows = pl.DataFrame({"income": x[0], "age": x[1], "debt": x[2], "town": rng.choice(["a", "b"], 1000)})
    return AutoBayes().fit(rows.fill_nan(None), y)


def test_a_key_that_a_dict_lacks_is_no_blank_beside_dicts_that_have_it(telling_blanks):
    lacking = {"age": 0.5, "debt": 0.5, "town": "a"}
    rows = [lacking, lacking | {"income": None}, lacking | {"income": 1.0}]
    alone = np.vstack([telling_blanks.predict_proba([row]) for row in rows])
    assert alone[1, 1] > alone[0, 1] + 0.1
    assert_allclose(telling_blanks.predict_proba(rows), alone)
    totals = (
        telling_blanks.explain(rows).group_by("row", "label").agg(pl.sum("decibans")).sort("row", "label")
    )
    odds = 10 ** (totals["decibans"].to_numpy().reshape(3, 2) / 10)
    assert_allclose(odds / odds.sum(axis=1, keepdims=True), alone)


@pytest.mark.parametrize("row", [{"town": "a"}, {"age": 0.5, "income": None}])
def test_questions_that_are_tried_together_are_worth_what_they_are_alone(telling_blanks, row, monkeypatch):
    together = dict(telling_blanks.next_questions([row]).rows())
    monkeypatch.setattr("deciban.explain.questions._COLUMNS_AT_ONCE", 1)
    assert together == pytest.approx(dict(telling_blanks.next_questions([row]).rows()), abs=1e-9)
