"""The textbook families over words, sparse matrices and count columns, against scikit-learn."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB

from deciban import AutoBayes, DecibanError, NaiveBayes, Text
from deciban.columns.intake import as_batch
from deciban.runtime.errors import DecibanWarning

TXT = ["win cash now", "cash prize", "team lunch", "lunch at noon", "team notes"]
LABELS = ["spam", "spam", "ham", "ham", "ham"]
PEERS = {"multinomial": MultinomialNB, "bernoulli": BernoulliNB, "complement": ComplementNB}


def corpus(n, n_classes, seed=0, n_words=300):
    rng = np.random.default_rng(seed)
    labels = np.arange(n) % n_classes
    words = [(rng.zipf(1.3, rng.integers(1, 12)) + 7 * label) % n_words for label in labels]
    return [" ".join(f"w{word}" for word in row) for row in words], labels


def ours(family, n_classes, **options):
    even = dict.fromkeys(range(n_classes), 1 / n_classes)
    return NaiveBayes(families=family, priors=even if family == "complement" else None, **options)


def summed_evidence(model, X):
    batch = model.model_.prepared(as_batch(X))
    scores = np.tile(model.model_.scorecard.log_priors, (batch.n_rows, 1))
    for evidence in model.model_.scorecard.breakdown(batch)[1]:
        np.add.at(scores, evidence.rows, evidence.nats)
    return scores


def test_cash_is_spam():
    assert NaiveBayes().fit(TXT, LABELS).predict_proba(["cash"])[0, 1] == pytest.approx(16 / 23)


@pytest.mark.usefixtures("both_modes")
@pytest.mark.parametrize("family", PEERS)
@pytest.mark.parametrize("n_classes", [2, 12])
def test_words_match_scikit_learn(family, n_classes):
    (texts, labels), (asked, _) = corpus(120, n_classes), corpus(30, n_classes, seed=1)
    weights = np.random.default_rng(0).uniform(0.5, 3, len(texts))
    vectoriser = CountVectorizer().fit(texts)
    peer = PEERS[family](alpha=0.3).fit(vectoriser.transform(texts), labels, weights)
    model = ours(family, n_classes, alpha=0.3).fit(texts, labels, sample_weight=weights)
    expected = peer.predict_log_proba(vectoriser.transform(asked))
    np.testing.assert_allclose(model.predict_log_proba(asked), expected, atol=1e-9)
    np.testing.assert_allclose(summed_evidence(model, asked), model.predict_joint_log_proba(asked), atol=1e-9)


@pytest.mark.usefixtures("both_modes")
@pytest.mark.parametrize("family", PEERS)
@pytest.mark.parametrize("width", [40, 30_000])
def test_sparse_matrices_match_scikit_learn(family, width):
    X = sp.random(90, width, 4 / width, "csr", rng=0)
    labels = np.arange(60) % 6
    peer, model = PEERS[family]().fit(X[:60], labels), ours(family, 6).fit(X[:60], labels)
    np.testing.assert_allclose(model.predict_log_proba(X), peer.predict_log_proba(X), atol=1e-8)
    np.testing.assert_allclose(model.predict_proba(X[70]), peer.predict_proba(X[70]), atol=1e-8)
    np.testing.assert_allclose(summed_evidence(model, X), model.predict_joint_log_proba(X), atol=1e-8)


@pytest.mark.usefixtures("both_modes")
@pytest.mark.parametrize("family", PEERS)
@pytest.mark.parametrize("n_classes", [2, 9])
def test_a_long_sparse_matrix_scores_as_its_rows_do_alone(family, n_classes):
    X, labels = sp.random(100, 30, 0.3, "csr", rng=0), np.arange(100) % n_classes
    X.data[X.indices == 4] = 0  # Stored zeros, in a column that is never used.
    expected = PEERS[family]().fit(X > 0 if family == "bernoulli" else X, labels).predict_proba(X)
    model = ours(family, n_classes).fit(X, labels)
    for rows in (slice(3), slice(None), slice(3), slice(7, 8)):
        np.testing.assert_allclose(model.predict_proba(X[rows]), expected[rows], atol=1e-12)


@pytest.mark.parametrize("family", ["multinomial", "complement"])
def test_count_columns_match_scikit_learn_in_any_order(family):
    X, labels = np.random.default_rng(0).poisson(1.0, (60, 5)), np.arange(60) % 3
    X[:, 2] = 0
    table = {f"c{i}": X[:, i] for i in range(5)}
    model = ours(family, 3).fit(table, labels)
    asked = {name: values + 1 for name, values in reversed(table.items())}
    np.testing.assert_allclose(
        model.predict_proba(asked), PEERS[family]().fit(X, labels).predict_proba(X + 1)
    )


@pytest.mark.usefixtures("compiled")
def test_a_long_block_with_blanks_matches_scikit_learn():
    X, labels = np.random.default_rng(0).poisson(0.5, (30_000, 40)).astype(float), np.arange(30_000) % 7
    blanked = np.where(X == 3, np.nan, X)
    X[X == 3] = 0
    model, peer = NaiveBayes(families="multinomial").fit(blanked, labels), MultinomialNB().fit(X, labels)
    np.testing.assert_allclose(model.predict_joint_log_proba(blanked), peer.predict_joint_log_proba(X))
    np.testing.assert_allclose(summed_evidence(model, blanked), peer.predict_joint_log_proba(X))


def test_n_grams_match_scikit_learn():
    (texts, labels), (asked, _) = corpus(80, 3, n_words=20), corpus(20, 3, seed=1, n_words=20)
    vectoriser = CountVectorizer(ngram_range=(1, 3)).fit(texts)
    peer = MultinomialNB().fit(vectoriser.transform(texts), labels)
    model = NaiveBayes(families=Text(word_ngrams=3)).fit(texts, labels)
    np.testing.assert_allclose(model.predict_proba(asked), peer.predict_proba(vectoriser.transform(asked)))


@pytest.mark.parametrize("family", PEERS)
def test_alpha_zero_is_the_limit_of_small_alpha(family):
    texts, labels = corpus(40, 3, n_words=25)
    exact, near = (ours(family, 3, alpha=alpha).fit(texts, labels) for alpha in (0, 1e-11))
    asked = texts if family != "complement" else [f"w{i}" for i in range(25)]
    probabilities = exact.predict_proba(asked)
    assert (probabilities == 0).any()
    np.testing.assert_allclose(probabilities, near.predict_proba(asked), atol=1e-6)
    np.testing.assert_allclose(summed_evidence(exact, asked), exact.predict_joint_log_proba(asked), atol=1e-9)


@pytest.mark.parametrize("family", PEERS)
def test_a_row_that_every_class_rules_out_gets_the_priors(family):
    model = NaiveBayes(families=family, alpha=0).fit(TXT, LABELS)
    np.testing.assert_allclose(model.predict_proba(["cash lunch"]), [[0.6, 0.4]])


@pytest.mark.parametrize("family", PEERS)
def test_blank_text_is_missing(family):
    model = NaiveBayes(families=family).fit(TXT, LABELS)
    np.testing.assert_allclose(model.predict_proba(["", None, " \n", "\ud800\0"]), [[0.6, 0.4]] * 4)
    padded = NaiveBayes(families=family, priors={"ham": 0.6, "spam": 0.4}).fit([*TXT, ""], [*LABELS, "spam"])
    np.testing.assert_allclose(padded.predict_proba(TXT), model.predict_proba(TXT))


def test_own_tokens_are_taken_as_they_are():
    model = NaiveBayes().fit({"t": [["New York", "A"], ["a"], []]}, ["x", "y", "y"])
    probabilities = model.predict_proba({"t": [["New York"], ["a"], ["york"], None]})[:, 0]
    np.testing.assert_allclose(probabilities, [4 / 9, 1 / 6, 1 / 3, 1 / 3])


@pytest.mark.parametrize("estimator", [NaiveBayes, AutoBayes])
def test_a_string_means_the_same_beside_lists_of_tokens(estimator):
    texts = ["免费领取 bob@example.com", "明天开会, well-known", "", None, "奖金 a-b"]
    model = estimator(families="text" if estimator is AutoBayes else "multinomial")
    model.fit({"t": [f"{text} n{row}" for row, text in enumerate(texts * 8)]}, [1, 0, 0, 1, 1] * 8)
    mixed = [["a-b"], *texts[:3], [], ["明天", "x"], *texts[3:], ["bob"]]
    alone = [model.predict_proba({"t": [text]})[0] for text in mixed]
    assert np.ptp(alone, axis=0).min() > 0.3
    np.testing.assert_allclose(model.predict_proba({"t": mixed}), alone, rtol=1e-6)


def test_unspaced_text():
    model = NaiveBayes().fit(["今天免费领取奖金", "明天下午开会"], ["spam", "ham"])
    assert model.predict(["免费奖金"])[0] == "spam"


@pytest.mark.parametrize("form", [sp.csr_matrix, np.array])
def test_negative_counts_are_refused(form):
    model = NaiveBayes(families="multinomial")
    with pytest.raises(DecibanError, match="'column_2' holds -3"):
        model.fit(form([[1, -3], [0, 1]]), [0, 1])


def test_blank_and_infinite_counts_are_left_out():
    clean = sp.csr_matrix([[1.0, 0, 2], [0, 3, 0]])
    messy = sp.csr_matrix([[1.0, np.nan, 2], [np.inf, 3, 0]])
    with pytest.warns(DecibanWarning, match="column_1"):
        model = NaiveBayes().fit(messy, [0, 1])
    np.testing.assert_allclose(
        model.predict_proba(clean), NaiveBayes().fit(clean, [0, 1]).predict_proba(clean)
    )


def test_repeated_and_zero_entries_are_one_presence():
    messy = sp.csr_matrix(([1.0, 1, 0, 1], [0, 0, 1, 1], [0, 3, 4]), shape=(2, 2))
    model = NaiveBayes(families="bernoulli").fit(messy, [0, 1])
    np.testing.assert_allclose(model.predict_proba(messy), [[0.8, 0.2], [0.2, 0.8]])
    assert messy.nnz == 4


def test_a_malformed_matrix_is_refused():
    X = sp.csr_matrix(np.eye(2))
    X.indices[1] = 9
    with pytest.raises(DecibanError, match="malformed"):
        NaiveBayes().fit(X, [0, 1])


def test_a_very_wide_matrix_is_learned_but_not_sampled():
    X = sp.csr_matrix(([1.0, 1.0], [3, 2**33], [0, 1, 2]), shape=(2, 2**34))
    model = NaiveBayes().fit(X, [0, 1])
    assert model.predict(X).tolist() == [0, 1]
    with pytest.raises(DecibanError, match="too many to sample"):
        model.sample(1)


def test_sampled_words_follow_the_model():
    drawn = NaiveBayes().fit(TXT, LABELS).sample(4000, label="spam", seed=0)["text"]
    words = " ".join(drawn).split()
    assert words.count("cash") / len(words) == pytest.approx(3 / 14, abs=0.015)
    drawn = NaiveBayes(families="bernoulli").fit(TXT, LABELS).sample(4000, label="spam", seed=0)["text"]
    assert np.mean(["cash" in text.split() for text in drawn]) == pytest.approx(3 / 4, abs=0.02)
    with pytest.raises(DecibanError, match="complement isn't generative"):
        NaiveBayes(families="complement").fit(TXT, LABELS).sample(1)


@pytest.mark.parametrize("form", [sp.csr_matrix, np.array])
def test_sampled_counts_follow_the_model(form):
    model = NaiveBayes(families="multinomial").fit(form([[7, 0, 0], [0, 0, 7]]), [0, 1])
    drawn = model.sample(3000, label=0, seed=0)
    assert [drawn[f"column_{i}"].mean() for i in (1, 2, 3)] == pytest.approx([5.6, 0.7, 0.7], abs=0.15)
