"""Updating either kind of model: from threads, a row at a time, with declared classes, and by merging."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from commands import run
from numpy.testing import assert_allclose, assert_array_equal
from support import TXT, TXT_LABELS, mixed

from deciban import AutoBayes, DecibanError, DecibanWarning, NaiveBayes, load

TABLE = mixed(400).select("x", "wait", "colour", "y")
ROWS, LABELS = TABLE.drop("y").to_dicts(), TABLE["y"].to_list()

either_kind = pytest.mark.parametrize("kind", [NaiveBayes, AutoBayes])


@either_kind
def test_threads_lose_no_rows(kind):
    model = kind().fit(ROWS[:100], LABELS[:100])

    def work(start):
        model.partial_fit(ROWS[start : start + 3], LABELS[start : start + 3])
        model.partial_fit([ROWS[start + 3]], [LABELS[start + 3]])
        assert model.predict_proba(ROWS[:1]).sum() == pytest.approx(1)
        model.forget([ROWS[start]], [LABELS[start]])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(100, 220, 4)))
    kept = [label for row, label in enumerate(LABELS[:220]) if row < 100 or row % 4]
    assert_array_equal(model.class_count_, np.unique(kept, return_counts=True)[1])


@either_kind
def test_looking_changes_nothing(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("deciban.estimators.waiting.MOST_WAITING", 256)
    read, unread = (kind().fit(ROWS[:40], LABELS[:40]) for _ in range(2))
    looks = [
        lambda: read.classes_,
        lambda: read.predict(ROWS[:1]),
        lambda: read.save(tmp_path / "model"),
        lambda: pickle.dumps(read),
        read.summary,
    ]
    for number, (row, label) in enumerate(zip(ROWS[40:], LABELS[40:], strict=True)):
        read.partial_fit([row], [label])
        unread.partial_fit([row], [label])
        if number % 9 == 0:
            looks[number % 5]()
            assert read.class_count_.sum() == 41 + number
    assert_allclose(read.predict_proba(ROWS), unread.predict_proba(ROWS), rtol=0, atol=1e-9)


def saved_and_loaded(model):
    model.save("base")
    return load("base")


@either_kind
@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy, saved_and_loaded])
def test_a_shared_past_never_counts_twice(kind, copied, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    base = kind().fit(TABLE[:100], "y")
    assert base.merge(base).class_count_.sum() == 100
    branch, shard = (
        copied(base).partial_fit(TABLE[100:110], "y"),
        base.blank().partial_fit(TABLE[110:130], "y"),
    )
    both = base.merge(shard)
    assert (both.class_count_.sum(), branch.merge(shard).class_count_.sum()) == (120, 130)
    base.partial_fit([ROWS[200]], [LABELS[200]])
    for pair in [(base, branch), (both, shard), (branch, both), map(saved_and_loaded, (base, branch))]:
        with pytest.raises(DecibanError, match="would count twice"):
            kind.merge(*pair)


def test_equal_shards_are_not_a_shared_past(tmp_path):
    shards = [NaiveBayes().fit(TXT, TXT_LABELS) for _ in range(3)]
    shards[0].merge(shards[1]).save(tmp_path / "two")
    assert shards[0].merge(shards[1]).merge(shards[2]).class_count_.sum() == 15
    paths = [tmp_path / name for name in "abc"]
    for path in paths:
        NaiveBayes().fit(TXT, TXT_LABELS).save(path)
    assert paths[0].read_bytes() == paths[1].read_bytes()
    assert load(paths[0]).merge(load(paths[1])).merge(load(paths[2])).class_count_.sum() == 15


@pytest.mark.parametrize("name", ["joint", "groups"])
def test_a_past_in_format_1_is_seen(name):
    one, other = (load(Path(__file__).with_name("formats") / f"1-{name}.deciban") for _ in range(2))
    with pytest.raises(DecibanError, match="would count twice"):
        one.merge(other.relabel({other.classes_[0]: "renamed"}))


def test_the_two_kinds_do_not_merge():
    textbook, auto = (kind().fit(TXT, TXT_LABELS) for kind in (NaiveBayes, AutoBayes))
    for one, other in [(textbook, auto), (NaiveBayes(), auto), (textbook, AutoBayes())]:
        with pytest.raises(DecibanError, match="NaiveBayes model with an AutoBayes"):
            one.merge(other)


@pytest.mark.parametrize("label", ["spam.", " Spam", "'spam'"])
def test_a_label_with_stray_marks_is_named(label):
    with pytest.warns(DecibanWarning, match="look alike"):
        NaiveBayes().fit(TXT, TXT_LABELS).partial_fit(["cash"], [label])


@either_kind
def test_a_declared_class_with_no_rows(kind, tmp_path):
    model = kind().partial_fit(TXT, TXT_LABELS, classes=["ham", "news", "spam"])
    assert model.summary().classes == {"ham": 3, "news": 0, "spam": 2}
    assert model.tables()["prior"].rows() == [("ham", 3, 0.6), ("news", 0, 0), ("spam", 2, 0.4)]
    model.save(tmp_path / "model")
    assert "news" in run(f"show {tmp_path / 'model'}").out.partition("Priors")[2]
    assert model.decide(["lunch"], allowed=["news", "spam"]).tolist() == ["spam"]
    assert model.decide(["lunch"], allowed="news").tolist() == ["news"]
    assert model.decide(["cash"], costs={("news", "spam"): 50}).tolist() == ["spam"]
    assert model.decide(["cash"], costs=[[0, 0, 9], [1, 0, 1], [9, 0.1, 0.2]]).tolist() == ["news"]
