"""What has been forgotten, and what says nothing, is in nothing that a model writes."""

import pickle
import re

import numpy as np
import polars as pl
import pytest
from support import saved_bytes

from deciban import AutoBayes, NaiveBayes, load


@pytest.fixture
def written(tmp_path):
    def everything(model):
        model.save(tmp_path / "model")
        model.report(tmp_path / "report.html")
        files = saved_bytes(tmp_path / "model") + (tmp_path / "report.html").read_bytes()
        return (files + pickle.dumps(model)).decode("latin1").lower()

    return everything


def towns(n, seed=0):
    """Quixtown matters together with age, so groups and pairs list it."""
    rng = np.random.default_rng(seed)
    names = ["Quixtown", *(f"Town {letter}" for letter in "ABCDEFGHIJK")]
    town, age = rng.choice(12, n, p=[0.23, *[0.07] * 11]), rng.integers(18, 90, n)
    label = np.where((age > 50) ^ (town < 3), "yes", "no")
    return pl.DataFrame({"town": np.take(names, town), "age": age, "size": rng.normal(size=n), "y": label})


def parted(table):
    return table.filter(town="Quixtown"), table.filter(pl.col("town") != "Quixtown")


def test_a_forgotten_category_is_gone_and_can_come_back(written):
    gone, kept = parted(table := towns(1200))
    model = AutoBayes().fit(table, "y")
    assert any("Quixtown" in str(term.spec()) for term in model.model_.terms.values())
    model.forget(gone, "y")
    assert "quixtown" not in written(model) + model.to_sql("t").lower()
    assert model.score(kept, "y") > 0.95
    model.partial_fit(gone, "y")
    assert "Quixtown" in model.model_.levels("town")
    assert not model.forget(table, "y").class_count_.any()


@pytest.mark.parametrize("shard_first", [False, True])
def test_an_earlier_shard_still_merges(shard_first, tmp_path):
    (gone, kept), later = parted(towns(1200)), towns(300, seed=1)
    model = AutoBayes().fit(pl.concat([gone, kept]), "y")
    shard = model.blank().partial_fit(later, "y")
    model.forget(gone, "y").save(tmp_path / "model")
    model = load(tmp_path / "model")
    merged = shard.merge(model) if shard_first else model.merge(shard)
    expected = model.merge(model.blank().partial_fit(later, "y"))
    assert merged.predict_proba(later) == pytest.approx(expected.predict_proba(later), abs=0.01)
    assert not merged.forget(later, "y").forget(kept, "y").class_count_.any()


@pytest.mark.parametrize("kind", [AutoBayes, NaiveBayes])
@pytest.mark.parametrize("by_relabel", [False, True])
def test_words_and_categories_go_with_their_rows(kind, by_relabel, written):
    table, secret = towns(600), pl.col("town") == "Quixtown"
    table = table.with_columns(
        note=pl.format("{} said {} today", pl.when(secret).then(pl.lit("Zyxwvut")).otherwise("town"), "y"),
        y=pl.when(secret).then(pl.lit("other")).otherwise("y"),
    )
    model = kind(families={"note": "text"}).fit(table[:500], "y").partial_fit(table[500:], "y")
    assert "zyxwvut" in written(model)
    model = model.relabel({"other": None}) if by_relabel else model.forget(parted(table)[0], "y")
    assert not [spelling for spelling in ("quixtown", "zyxw", "wvut") if spelling in written(model)]


PEOPLE = {
    "address": lambda n: f"user{n}zq@example.org",
    "phone": lambda n: f"+44 20 7946 {n * 7919 % 10_000:04}",
    "code": lambda n: f"ZQ-{n * 7919 % 4096:03X}",
    "name": lambda n: " ".join(
        "Zq" + "".join(np.random.default_rng([n, part]).choice(list("aeilnorst"), 5)) for part in range(2)
    ),
}


def people(n, kind="address", seed=0):
    """One row in twelve is of somebody who came before."""
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 90, n)
    who = [PEOPLE[kind](row % (n - n // 12)) for row in range(n)]
    return pl.DataFrame({"who": who, "age": age, "y": age + rng.normal(0, 9, n) > 50})


def shown(model, written):
    return re.findall(
        r"user\d+zq|zq-\w{3}|zq[aeilnorst]{5}|\b7946 \d", written(model) + model.to_sql("t").lower()
    )


@pytest.mark.parametrize("kind", PEOPLE)
@pytest.mark.parametrize("n", [40, 600])
def test_values_that_say_nothing_are_not_kept(kind, n, written):
    model = AutoBayes().fit(table := people(n, kind), "y")
    assert not shown(model, written)
    assert "seldom repeat" in model.summary()["who"].note
    assert not model.forget(table, "y").class_count_.any()


@pytest.mark.parametrize("kind", ["address", "phone"])
def test_the_textbook_leaves_contacts_out(kind, written):
    table = people(60, kind)
    model = NaiveBayes().fit(table, "y")
    assert not shown(model, written)
    expected = NaiveBayes().fit(table.drop("who"), "y").predict_proba(table)
    np.testing.assert_array_equal(model.predict_proba(table), expected)


@pytest.mark.parametrize("kind", ["address", "code"])
def test_nor_are_they_as_a_model_grows(kind, written, tmp_path):
    table, model = people(400, kind), AutoBayes()
    for batch in (table[:4], *table[4:].iter_slices(66), table):
        model.partial_fit(batch, "y").save(tmp_path / "growing")
        model = load(tmp_path / "growing")
    assert not shown(model, written)


def test_a_column_that_starts_to_tell_is_taken_up():
    rng = np.random.default_rng(0)
    shop = rng.integers(300, size=4000)
    table = pl.DataFrame({"shop": [f"s{n}" for n in shop], "x": rng.normal(size=4000), "y": shop % 2})
    model = AutoBayes().fit(table[:40], "y")
    assert not model.summary()["shop"].used
    for batch in table[40:3000].iter_slices(200):
        model.partial_fit(batch, "y")
    assert model.score(table[3000:], "y") > 0.97
    assert not model.forget(table[:3000], "y").class_count_.any()


def test_a_column_that_tells_by_being_blank_stays():
    table = people(90, "code").with_columns(y=np.random.default_rng(1).random(90) < 0.5)
    table = table.with_columns(who=pl.when("y").then("who"))
    assert AutoBayes().fit(table, "y").summary()["who"].used


def test_values_stay_where_they_tell_or_are_few_or_are_asked_for():
    rng = np.random.default_rng(0)
    shop = rng.integers(600, size=900)
    table = pl.DataFrame(
        {"who": [f"{n}@example.org" for n in shop], "x": rng.normal(size=900), "y": shop % 2}
    )
    assert AutoBayes().fit(table, "y").summary()["who"].used
    tiny = {"animal": ["cat", "dog", "eel", "cod"], "seen": [1, 1, 1, 1]}
    assert AutoBayes().fit(tiny, list("mmff")).predict(tiny).tolist() == list("mmff")
    assert AutoBayes(families={"who": "categorical"}).fit(people(60), "y").model_.levels("who")


def test_weights_and_a_placeholder_make_no_difference(written):
    table = people(600).with_columns(
        who=pl.when(pl.int_range(600) % 3 > 0).then("who").otherwise(pl.lit("x"))
    )
    assert not shown(AutoBayes().fit(table, "y"), written)
    assert not shown(AutoBayes().fit(people(600), "y", np.arange(600) + 500), written)


@pytest.mark.parametrize("kind", ["address", "code"])
def test_nor_are_they_while_single_rows_wait(kind, written):
    table = people(110, kind)
    model = AutoBayes().fit(table[:40], "y")
    for row in table[40:].to_dicts():
        model.partial_fit([row], "y")
    assert model.class_count_.sum() == 110
    assert not shown(model, written)
