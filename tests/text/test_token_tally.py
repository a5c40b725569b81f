"""Learning, forgetting, merging and saving bags."""

from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp

from deciban import AutoBayes, DecibanError, NaiveBayes, Text, load
from deciban.columns.intake import as_batch
from deciban.columns.tokens.bags import Bags
from deciban.model.container import read_state
from deciban.model.file import model_in
from deciban.tallies.stored_tokens import StoredTokenTally
from deciban.tallies.token_counting import count_tokens
from deciban.tallies.tokens import TokenTally
from deciban.tuning.recipes import RECIPES

TXT = ["win cash now", "cash prize", "team lunch", "lunch at noon", "team notes"]
LABELS = ["spam", "spam", "ham", "ham", "ham"]
FAMILIES = ["multinomial", "bernoulli", "complement"]


def corpus(n, seed=0):
    rng = np.random.default_rng(seed)
    texts = [" ".join(f"é{word}" for word in rng.zipf(1.2, rng.integers(0, 9))) for _ in range(n)]
    return ["é1", *texts[1:]], rng.integers(0, 7, n)


def tally_of(model):
    (tally,) = model.model_.tallies.values()
    return tally.capped()


def counts_of(model):
    counts = tally_of(model).whole
    counts.check(len(model.classes_))
    words = np.array(counts.lexicon.strings(), object)[counts.rows()]
    return dict(zip(zip(words, model.classes_[counts.classes], strict=True), counts.counts, strict=True))


@pytest.mark.usefixtures("both_modes")
@pytest.mark.parametrize("family", FAMILIES)
def test_any_batching_equals_one_fit(family):
    texts, labels = corpus(150)
    whole, grown = (
        NaiveBayes(families=family).fit(texts, labels),
        NaiveBayes(families=family).fit(texts[:100], labels[:100]),
    )
    shards = grown.merge(NaiveBayes(families=family).fit(texts[100:], labels[100:]))
    for row in reversed(range(100, 150)):
        grown.partial_fit([texts[row]], [labels[row]])
    for model in (grown, shards):
        assert counts_of(model) == counts_of(whole)
        np.testing.assert_allclose(model.predict_joint_log_proba(texts), whole.predict_joint_log_proba(texts))


def test_counts_match_a_counter_through_random_changes():
    rng, (texts, labels) = np.random.default_rng(0), corpus(200)
    model, held = NaiveBayes().fit(texts[:1], labels[:1]), {0}
    for _ in range(40):
        rows = rng.choice(np.arange(1, 200), rng.choice([1, 30]), replace=False).tolist()
        for change, chosen in ((model.partial_fit, set(rows) - held), (model.forget, set(rows) & held)):
            if chosen:
                change(
                    [texts[row] for row in chosen], labels[list(chosen)], sample_weight=[0.1] * len(chosen)
                )
        held ^= set(rows)
        expected = Counter()
        for row in held:
            for word in texts[row].replace("é", "e\u0301").split():
                expected[word, labels[row]] += 0.1 if row else 1
        assert counts_of(model) == pytest.approx(dict(expected))
        assert tally_of(model).size == len({word for word, _ in expected})


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("family", FAMILIES)
def test_one_row_leaves_a_large_table_untouched(family):
    texts, labels = corpus(20_000)
    model = NaiveBayes(families=family).fit(texts, labels)
    before = tally_of(model).main
    model.partial_fit(["fresh é1"], [0]).partial_fit(["fresh é2"], [1])
    assert tally_of(model).main is before
    expected = NaiveBayes(families=family).fit([*texts, "fresh é1", "fresh é2"], [*labels, 0, 1])
    np.testing.assert_allclose(
        model.predict_proba(["fresh é2 new"]), expected.predict_proba([*texts, "fresh é2 new"])[-1:]
    )


def test_forgetting_a_word_that_the_class_never_had():
    model = NaiveBayes().fit(TXT, LABELS)
    before = counts_of(model)
    with pytest.raises(DecibanError, match=r"'cash'.*'ham'"):
        model.forget(["team cash"], ["ham"])
    assert counts_of(model) == before


@pytest.mark.parametrize("changes", [{0: 9}, {0: 3, 5: 3}, {2: None, 6: 0}])
def test_relabelling_equals_a_fit_with_those_labels(changes):
    texts, labels = corpus(150)
    model = NaiveBayes(families="bernoulli").fit(texts, labels).relabel(changes)
    kept = [(text, changes.get(label, label)) for text, label in zip(texts, labels, strict=True)]
    texts, labels = zip(*[pair for pair in kept if pair[1] is not None], strict=True)
    expected = NaiveBayes(families="bernoulli").fit(texts, labels)
    assert counts_of(model) == counts_of(expected)
    np.testing.assert_allclose(model.predict_proba(texts), expected.predict_proba(texts))


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("label", ["spam", "ham"])
@pytest.mark.parametrize("at_once", [True, False])
def test_the_cap_drops_the_least_useful(label, at_once):
    noise = [" ".join(f"once{100 * row + i}" for i in range(100)) for row in range(100)]
    model = NaiveBayes(families=Text(max_vocabulary=1000))
    if at_once:
        model.fit(TXT + noise, LABELS + [label] * 100)
    else:
        model.fit(TXT, LABELS)
        for text in noise:
            model.partial_fit([text], [label])
    assert 500 < len(counts_of(model)) <= 1000
    assert counts_of(model)["cash", "spam"] == 2
    model.forget(noise, [label] * 100)
    assert not [word for word, _ in counts_of(model) if word.startswith("once")]


@pytest.mark.parametrize("X", [TXT, sp.csr_matrix(np.eye(5)), np.eye(5)], ids=["text", "sparse", "block"])
def test_saved_and_mapped_models_score_the_same(X, tmp_path):
    model = NaiveBayes(families="multinomial").fit(X, LABELS)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(X), model.predict_proba(X))
    mapped = model_in(read_state(tmp_path / "model", mapped=True), "model", RECIPES, lazy=True)
    scores = mapped.scorecard.scores(mapped.prepared(as_batch(X)), "probability")
    np.testing.assert_array_equal(scores, model.predict_proba(X))


@pytest.mark.parametrize(
    ("name", "value"), [("classes", 99), ("firsts", 10**12), ("firsts", -5), ("counts", np.nan)]
)
def test_a_damaged_table_never_reaches_a_kernel(name, value):
    state = tally_of(NaiveBayes().fit(TXT, LABELS)).state()
    state[name] = state[name].copy()
    state[name][2] = value
    with pytest.raises(ValueError, match="inconsistent"):
        TokenTally.from_state(state, 2)
    mapped = StoredTokenTally.from_state(state, 2)
    for read in (lambda: mapped.whole, lambda: mapped.part(state["keys"]), lambda: mapped.plus(mapped)):
        with pytest.raises(DecibanError, match="damaged"):
            read()


@pytest.mark.usefixtures("compiled")
def test_size_follows_the_counts_not_classes_times_vocabulary(tmp_path):
    texts = [f"common only{row} also{row}" for row in range(3000)]
    model = NaiveBayes().fit(texts, list(map(str, range(3000))))
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 600_000
    assert model.predict(["also77 common"])[0] == "77"


def test_the_cap_keeps_words_ahead_of_character_ngrams():
    """The numbers' endings tell the label ten times over, and there are more of them than there is room."""
    codes = [f"ref{n}" for n in range(3000)]
    model = AutoBayes(Text(max_vocabulary=300)).fit(TXT + codes, LABELS + ["spam", "ham"] * 1500)
    assert ("cash", "spam") in counts_of(model)
    assert model.summary()["text"].note == "270 tokens"


def test_keys_that_differ_only_in_their_lowest_bits_are_put_in_order():
    keys = np.array([2**40 + 4, 2**40, 4, 0, 2**63], np.uint64)
    bags = Bags(np.array([0, 5]), np.arange(5, dtype=np.uint32), np.arange(1.0, 6), keys)
    counts, _ = count_tokens(bags, np.zeros(1, np.int32), None, 1)
    assert counts.keys.tolist() == sorted(keys.tolist())
    assert counts.counts.tolist() == [4, 3, 2, 1, 5]
