import itertools
import math

import numpy as np
import polars as pl
import pytest
from commands import EXAMPLES, TAB, TXT, run, train, write
from scipy import sparse

from deciban import AutoBayes, NaiveBayes
from deciban.columns.intake import as_batch
from deciban.explain.reasons import cases
from deciban.scorecard.axes import Axis
from deciban.scorecard.table import Table

pytestmark = pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")


def from_terms(frame, n_classes):
    """By the documented formula, with no care for overflow."""
    assert frame["decibans"].is_finite().all()
    totals = frame.group_by("row", "label", maintain_order=True).agg(pl.col("decibans").sum())
    odds = 10 ** (totals["decibans"].to_numpy().reshape(-1, n_classes) / 10)
    return odds / odds.sum(axis=1, keepdims=True)


def check(model, X, **options):
    frame = model.explain(X, **options)
    expected = model.predict_proba(X, **options)
    np.testing.assert_allclose(from_terms(frame, expected.shape[1]), expected, atol=1e-9)
    return frame


def test_terms_add_up_for_every_card(model, mixed):
    rows = mixed(2000, 1, n_classes=4, blanks=0.2).drop("label")
    frame = check(model, pl.concat([rows, rows.clear(1)]))
    assert frame.columns == ["row", "term", "value", "label", "decibans"]
    assert frame["row"].is_sorted()
    assert (
        not frame.filter(~pl.col("term").str.ends_with("counts"))
        .select("row", "term", "label")
        .is_duplicated()
        .any()
    )


def test_other_priors(models, mixed):
    check(models("auto"), mixed(20, 1).drop("label"), priors={"c0": 0, "c1": 1, "c2": 9})


@pytest.mark.parametrize(
    "model",
    [
        AutoBayes(),
        *(
            NaiveBayes({"text": f}, alpha=a)
            for f in ("multinomial", "bernoulli", "complement")
            for a in (0, 1)
        ),
    ],
    ids=repr,
)
def test_words_add_up(model):
    messages = pl.read_csv(EXAMPLES / "messages.csv").with_columns(size=pl.col("text").str.len_chars())
    asked = pl.DataFrame(
        {"text": [*messages["text"][:5], "", None, "zzqx", "prize lunch zzqx", "win cash " * 3000]}
    )
    asked = asked.with_columns(size=pl.lit(50))
    frame = check(model.fit(messages, "label"), pl.concat([asked.head(9)] * 60 + [asked]))
    assert {"prize", "zzqx (new)", "missing"} <= set(frame["value"])


def test_a_sparse_matrix_adds_up():
    counts = sparse.random_array((40, 30), density=0.2, rng=0).ceil()
    check(NaiveBayes().fit(counts, np.arange(40) % 3), counts)


def test_thousands_of_columns_do_not_overflow():
    sizes = np.tile([[1.0], [2], [3], [4], [6]], 3000)
    check(NaiveBayes().fit(sizes, list("AAABB")), np.tile([[2.0], [3.4], [900]], 3000))


def test_a_class_that_is_ruled_out_stays_out_however_far_ahead_it_was():
    rows = {"x": [0, 0.1, 50, 50.1], "a": ["p", "p", "q", "q"], "b": ["p", "p", "q", "q"]}
    model = NaiveBayes(alpha=0).fit(rows, list("AABB"))
    asked = {"x": [0.0, 0.0], "a": ["q", "p"], "b": ["q", "q"]}
    assert from_terms(check(model, asked), 2).tolist() == [[0, 1], [0.5, 0.5]]


def test_values_and_labels():
    model = NaiveBayes().fit(
        {"prior": [1, 2, 3, 4, 6], "colour": ["red"] * 2 + ["blue"] * 3}, [7, 7, 7, 9, 9]
    )
    frame = check(model, [{"prior": 3.5, "colour": "green"}, {"colour": "red"}]).filter(label=7)
    assert frame.select("term", "value").rows() == [
        ("prior", ""), ("prior (column)", "3.5"), ("colour", "green (new)"),
        ("prior", ""), ("prior (column)", "missing"), ("colour", "red"),
    ]  # fmt: skip
    red = 10 * math.log10(0.6 / (0.6 * 0.6 + 0.4 * 0.25))
    np.testing.assert_allclose(frame["decibans"].gather([0, 2, 4, 5]), [10 * math.log10(0.6), 0, 0, red])
    assert model.explain(pl.DataFrame({"colour": ["red"]}).head(0)).schema == frame.schema


def test_reasons_lead_from_the_prior_to_the_verdict(model, mixed):
    rows = mixed(12, 2, blanks=0.2).drop("label")
    found = cases(model.model_, model.model_.prepared(as_batch(rows)), by_column=isinstance(model, AutoBayes))
    for case, logs in zip(found, np.sort(model.predict_log_proba(rows)), strict=True):
        assert case.verdict == pytest.approx(10 / math.log(10) * (logs[-1] - logs[-2]))
        assert case.prior + sum(reason.decibans for reason in case.reasons) == pytest.approx(case.verdict)
        assert isinstance(model, NaiveBayes) or not any(" × " in reason.term for reason in case.reasons)


def test_shapley_values_are_the_mean_over_all_orders():
    nats = np.random.default_rng(0).normal(size=(3, 3, 3, 2))
    nats[2, 2, 2] = 0
    table = Table("t", tuple(Axis(name, ["x", "y"]) for name in "abc"), nats.reshape(-1, 2))
    bins, expected = [0, 1, 1], np.zeros((3, 2))
    for order in itertools.permutations(range(3)):
        cell = [2, 2, 2]
        for axis in order:
            before = nats[tuple(cell)]
            cell[axis] = bins[axis]
            expected[axis] += (nats[tuple(cell)] - before) / 6
    np.testing.assert_allclose(table.shapley_values(np.array(bins)[:, None])[:, 0], expected)


@pytest.mark.usefixtures("scratch")
class TestCommand:
    def spies(self, options=""):
        train((EXAMPLES / "spies.csv").read_text(), f"--weight Count --alpha 0 {options}", "Spy")

    def test_bars(self):
        self.spies()
        lines = run("explain model.deciban Golfer=T Fedora=F").out.splitlines()
        assert lines[0] == "Row 1: T (50.7%), ahead of F (49.3%)"
        prior, fedora = lines[3:5]
        assert "█│" in prior
        assert prior.endswith("-4.8  3 times less likely")
        assert "│█" in fedora
        assert fedora.endswith("+2.6  1.8 times as likely")

    def test_missing_and_new_values_are_named(self):
        train(TAB)
        out = run("explain model.deciban colour=green").out
        assert "as missing: size" in out
        assert "as new to the model: colour: green" in out
        assert "unsure" in out

    def test_ruled_out(self):
        self.spies("--joint Golfer,Fedora")
        assert "rules out T" in run("explain model.deciban Golfer=F Fedora=F").out

    def test_the_worked_calculation(self):
        self.spies()
        out = run("explain model.deciban Golfer=T Fedora=F --worked").out
        assert "5/20 × 4/5 × 3/5 = 3/25" in out
        assert "15/20 × 7/15 × 5/15 = 7/60" in out
        assert "= 36/71 = 50.7%" in out
        self.spies("--joint Golfer,Fedora")
        assert "= 4/11 =" in run("explain model.deciban Golfer=T --worked").out

    def test_the_worked_calculation_with_smoothing(self):
        train(TXT, "--family message=multinomial")
        out = run("explain model.deciban cash --worked").out
        assert "(2 + 1)/(5 + 9) = 3/14" in out
        assert "= 16/23 =" in out
        assert "(3/14)^2" in run("explain model.deciban 'cash cash' --worked").out
        train(TXT, "--family message=bernoulli")
        assert "(2 + 1)/(2 + 2) = 3/4" in run("explain model.deciban cash --worked").out
        train(TAB)
        out = run("explain model.deciban size=3.5 colour=blue --worked").out
        assert "gaussian(mean 5, sd 1)" in out
        assert "35.8%" in out

    def test_rows_of_a_file(self):
        train(TAB)
        write("new.csv", "size\n" + "1\n" * 6 + "6\n")
        ran = run("explain model.deciban new.csv")
        assert ran.out.count("Row ") == 5
        assert "--row" in ran.err
        assert run("explain model.deciban new.csv --row 7").out.startswith("Row 7: B")
        assert run("explain model.deciban new.csv --row 8").refused("no row 8")
        assert set(run("explain model.deciban new.csv -o -").column("row")) == set("1234567")

    def test_control_characters_are_shown_and_not_obeyed(self):
        train("x\x1b[2J,y\na\x1b[1m,A\x1b[0m\nb,B\n")
        for command in (
            "explain {} train.csv",
            "explain {} train.csv --worked",
            "show {}",
            "evaluate {} train.csv",
        ):
            out = run(command.format("model.deciban")).out
            assert r"A\x1b[0m" in out
            assert "\x1b" not in out
