"""Averaged searches: steadier than one, and no larger."""

import os
import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest

from deciban import AutoBayes
from deciban.tuning import averaging, pruning


def wavy(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, 5))
    odds = 3 * np.sin(2 * X[:, 0]) * np.cos(2 * X[:, 1]) + 2 * np.sign(X[:, 2] * X[:, 3]) * (X[:, 4] > 0)
    return X, rng.logistic(size=n_rows) < odds


def by_seed(monkeypatch, X, y, asked):
    for seed in range(4):
        monkeypatch.setattr(averaging, "SEED", seed)
        yield AutoBayes().fit(X, y).predict_proba(asked)[:, 1]


def test_the_average_hangs_less_on_the_seed_than_one_search(monkeypatch):
    (X, y), (asked, truth) = wavy(1500, 0), wavy(4000, 1)
    averaged = list(by_seed(monkeypatch, X, y, asked))
    monkeypatch.setattr(averaging, "_LEAST_SEARCHES", 1)
    monkeypatch.setattr(averaging, "_MOST_SEARCHES", 1)
    single = list(by_seed(monkeypatch, X, y, asked))

    def movement(runs):
        return np.mean([np.abs(a - b).mean() for a, b in combinations(runs, 2)])

    def loss(runs):
        return -np.log(np.where(truth, runs, 1 - np.array(runs))).mean()

    assert movement(averaged) < 0.8 * movement(single)
    assert loss(averaged) < loss(single)


def test_more_searches_make_no_more_groups(monkeypatch):
    monkeypatch.setattr(averaging, "_LEAST_SEARCHES", 6)
    monkeypatch.setattr(averaging, "MOST_GROUPS", 8)
    (X, y), (asked, truth) = wavy(1500, 0), wavy(2000, 1)
    model = AutoBayes().fit(X, y)
    assert 0 < sum(" × " in name for name in model.tables()) <= 8
    assert model.score(asked, truth) > 0.7


@pytest.mark.parametrize("seed", range(3))
def test_pruning_moves_the_other_weights_as_least_squares_would(seed):
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((200, 9)) + rng.standard_normal((200, 1))
    before, is_group = rng.uniform(0.2, 1, 9), np.arange(9) >= 3
    after = before.copy()
    prune = pruning._drop_cheapest.sized(0)
    prune(np.linalg.inv(features.T @ features), after, np.ones(9, bool), is_group, 2, 0.0)
    kept = after != 0
    assert kept[:3].all()
    assert kept[3:].sum() == 2
    np.testing.assert_allclose(after[kept], np.linalg.lstsq(features[:, kept], features @ before)[0])


def test_a_few_rows_more_or_less_change_little_where_labels_are_noisy():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (5000, 8))
    y = rng.logistic(size=len(X)) < X[:, 0] + X[:, 1] + np.abs(X[:, 2]) * np.sign(X[:, 3]) * (X[:, 4] > 0)
    kept = rng.random((3, 4000)) > 0.01
    runs = [AutoBayes().fit(X[:4000][own], y[:4000][own]).predict_proba(X[4000:]) for own in kept]
    assert np.mean([np.abs(a - b).mean() for a, b in combinations(runs, 2)]) < 0.02


def test_columns_of_noise_in_a_small_table_cost_little():
    ratios = []
    for rng in map(np.random.default_rng, range(8)):
        good = rng.integers(5, size=2300)
        y = np.where(rng.random(len(good)) < 0.55, 5, good)
        columns = {"good": np.array(list("abcde"))[good], **{f"x{i}": rng.random(len(y)) for i in range(4)}}
        losses = []
        for names in (list(columns), ["good"]):
            model = AutoBayes().fit({name: columns[name][:300] for name in names}, y[:300])
            shares = model.predict_proba({name: columns[name][300:] for name in names})
            losses.append(-np.log(shares[np.arange(2000), y[300:]]).mean())
        ratios.append(losses[0] / losses[1])
    assert np.mean(ratios) < 1.015


@pytest.mark.parametrize("n_others", [3, 6])
def test_a_class_of_one_row_is_not_held_back_for_being_left_out(n_others):
    X, y = [*([value] for value in range(n_others)), [100]], [*"A" * n_others, "B"]
    assert AutoBayes().fit(X, y).predict([[1], [100]]).tolist() == ["A", "B"]


def test_another_blas_kernel_gives_the_same_model():
    script = """if True:
        import numpy as np
        from deciban import AutoBayes
        rng = np.random.default_rng(0)
        X = rng.normal(size=(600, 8)) + rng.normal(size=(600, 1))
        y = np.digitize(np.sin(2 * X[:, 0]) * X[:, 1] + X[:, 2] - X[:, 3] + rng.normal(0, 0.3, 600), [-1, 1])
        print(*AutoBayes().fit(X, y).predict_proba(X + 0.3).ravel())
    """
    outputs = [
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"OPENBLAS_CORETYPE": core})
        for core in ("Nehalem", "")
    ]
    np.testing.assert_allclose(*(np.array(output.split(), float) for output in outputs), atol=1e-6)
