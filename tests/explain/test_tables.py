import numpy as np
import polars as pl
import pytest
from commands import EXAMPLES, TXT, run, train
from sklearn.metrics import mutual_info_score

from deciban import AutoBayes, NaiveBayes
from deciban.cli.views import listing

TEXTS = ["win cash now", "cash prize", "team lunch", "lunch at noon", "team notes"]
LABELS = ["spam"] * 2 + ["ham"] * 3


def cell(table, column, **where):
    return table.filter(**where)[column].item()


def test_the_spies():
    tables = NaiveBayes(alpha=0).fit(pl.read_csv(EXAMPLES / "spies.csv"), "Spy", "Count").tables()
    assert list(tables) == ["prior", "Golfer", "Fedora"]
    assert cell(tables["prior"], "probability", label="T") == 1 / 4
    for term, label, share in [
        ("Golfer", "T", 4 / 5),
        ("Golfer", "F", 7 / 15),
        ("Fedora", "T", 2 / 5),
        ("Fedora", "F", 10 / 15),
    ]:
        assert cell(tables[term], "p_value_given_class", value="T", label=label) == pytest.approx(share)
    assert cell(tables["Golfer"], "p_class_given_value", value="T", label="T") == pytest.approx(4 / 11)


def test_a_words_table():
    table = NaiveBayes("bernoulli", alpha=0).fit(TEXTS, LABELS).tables()["text"]
    assert cell(table, "p_class_given_value", value="cash", label="spam") == 1
    assert cell(table, "p_class_given_value", value="lunch", label="spam") == 0


def test_a_density_gives_its_parameters():
    tables = NaiveBayes().fit({"prior": [1, 2, 3, 4, 6]}, list("AAABB")).tables()
    assert tables["prior (column)"].row(1, named=True) == {"label": "B", "mean": 5, "sd": 1}


def test_every_model_describes_itself(model):
    tables, importances = model.tables(), model.importances("term")
    assert set(importances["term"]) <= tables.keys()
    assert importances["importance"].is_sorted(descending=True)
    assert importances["importance"].is_finite().all()
    for table in (table for table in tables.values() if "value" in table.columns):
        shares = table["p_class_given_value"].to_numpy().reshape(-1, 3)
        np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert [entry.column for entry in model.summary()] == model.feature_names_in_.tolist()


def test_importance_is_mutual_information(mixed):
    rows = mixed(500, 0, blanks=0).select("colour", "label")
    expected = mutual_info_score(*rows.get_columns()) * 10 / np.log(10)
    assert NaiveBayes(alpha=0).fit(rows, "label").importances()["importance"].item() == pytest.approx(
        expected
    )


@pytest.mark.parametrize("family", ["gaussian", "categorical"])
def test_a_constant_column_comes_last(family):
    rows = {"seven": [7] * 6, "noise": [1, 2, 3] * 2, "x": [1, 1, 2, 4, 5, 5], "blank": [None] * 6}
    found = NaiveBayes(family).fit(rows, list("AAABBB")).importances()
    assert found["term"].to_list() == ["x", "noise", "seven", "blank"]
    assert found["importance"][-2:].to_list() == [0, 0]


def test_one_off_values_do_not_look_important():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=3000)
    # Only a few of the tickets tell anything.
    tickets = np.where(rng.random(3000) < 0.05, labels, rng.integers(2, 4000, 3000))
    rows = {"ticket": [f"t{n}" for n in tickets], "flag": (labels == 1) ^ (rng.random(3000) < 0.3)}
    assert AutoBayes(joint=()).fit(rows, labels).importances()["term"].to_list() == ["flag", "ticket"]


def test_the_summary(mixed):
    rows = mixed(200, 0).with_columns(id=pl.format("id-{}", pl.int_range(200)), empty=None)
    summary = NaiveBayes({"shop": "ignore"}, [("left", "right")]).fit(rows, "label").summary()
    assert [summary[name].kind for name in ("size", "colour", "member", "when")] == [
        "number",
        "category",
        "boolean",
        "date",
    ]
    assert [entry.column for entry in summary if not entry.used] == ["shop", "id", "empty"]
    assert summary.groups == [("left", "right")]
    assert len(summary.frame()) == rows.width - 1
    for words in (
        "200 rows",
        "left out: every value differs",
        "left out: as asked",
        "left × right",
        "4 levels",
    ):
        assert words in str(summary)


def test_the_summary_says_when_a_refit_would_pay(mixed):
    rows = mixed(300, 0).select("size", "colour", "label", constant=pl.lit(7))
    model = AutoBayes().fit(rows.head(50), "label")
    assert model.summary().advice is None
    assert "no weight" in model.summary()["constant"].note
    assert "A refit would pay" in str(model.partial_fit(rows.tail(250), "label").summary())


@pytest.mark.usefixtures("scratch")
class TestShow:
    def test_every_model(self, model):
        model.save("m")
        out = run("show m").out
        assert all(words in out for words in ("Priors", "Importance", "P(value | class)", "P(class | value)"))
        assert "more; --all" in out
        assert "more; --all" not in run("show m shop --all").out

    def test_a_group_by_its_columns(self):
        train((EXAMPLES / "spies.csv").read_text(), "--weight Count --alpha 0 --joint Golfer,Fedora", "Spy")
        lines = run("show model.deciban Golfer,Fedora").out.splitlines()
        assert ["T,", "F", "6", "0.2000", "0.6000", "50.0%", "50.0%"] in [line.split() for line in lines]
        assert run("show model.deciban Golfr").refused("no term 'Golfr'")

    def test_one_word(self, monkeypatch):
        monkeypatch.setattr(listing, "_WORDS_READ", 3)
        train(TXT, "--family message=multinomial")
        assert run("show model.deciban --word Cash").out.split()[-1] == f"{16 / 23:.1%}"
        assert run("show model.deciban --word noon").out.split()[-1] == f"{8 / 29:.1%}"
        assert run("show model.deciban --word cahs").refused("did you mean 'cash'")

    def test_ranges_are_joined_with_no_row_lost(self, models):
        models("auto").save("m")
        short, whole = (
            run(f"show m size --label c0 {option}").out.splitlines()[3:] for option in ("", "--all")
        )
        assert len(short) < 20 < len(whole)
        assert sum(int(line.split()[-4]) for line in short) == sum(int(line.split()[-4]) for line in whole)
