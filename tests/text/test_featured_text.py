"""AutoBayes' term for text."""

from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import average_precision_score

from deciban import AutoBayes, NaiveBayes, Text, load, read_table
from deciban.columns.intake import as_batch
from deciban.columns.tokens.grams import PIECE, WORD
from deciban.scorecard.bags.features import listed_prominences, prominence
from deciban.terms.base import Context, Rows
from deciban.terms.profile import WordChoice
from deciban.terms.text.choice import bag_spec
from deciban.terms.text.featured import FeaturedText

EXAMPLES = Path(__file__).parents[2] / "examples"


def corpus(n, n_classes, seed=0, lengths=(3, 30), topical=0.15):
    """Common words, and now and then one from a range that the class shares with its neighbours."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_classes, size=n).astype(np.int32)
    texts = []
    for label in labels:
        length = int(np.exp(rng.uniform(*np.log(lengths))))
        own = 1000 + (10 * label + rng.integers(30, size=length)) % (10 * n_classes + 20)
        words = np.where(rng.random(length) < topical, own, rng.zipf(1.3, length) % 1000)
        texts.append(" ".join(f"w{word}" for word in words))
    return texts, labels


def counted(X, labels, counts=None, options=None, markers=True):
    batch = as_batch(X)
    spec = bag_spec("text", options or Text(), batch.column(batch.names[0]))
    term = FeaturedText(batch.names, **spec | {"markers": markers})
    rows = Rows(batch, labels, counts, labels.max() + 1)
    weights = np.random.default_rng(0).random(term.n_weights)
    return term, term.count(rows), Context(np.bincount(labels, counts).astype(float), weights=weights), rows


def centred(features):
    return features - features.mean(axis=-2, keepdims=True)


def sample_inputs():
    texts, labels = corpus(40, 9)
    texts[3:6] = "", "Hello, wörld! 免费 bob@example.com", None
    return {
        "text": (texts, labels),
        "tokens": ({"t": [(text or "").split() for text in texts]}, labels),
        "sparse": (sp.random(40, 30, 0.2, "csr", rng=0), labels),
    }


def check_scores_evidence_and_features_agree(term, tally, context, rows):
    n_rows = rows.batch.n_rows
    bag, (scores, summed) = term.bag(tally, context), np.zeros((2, n_rows, rows.n_classes))
    bag.bind(rows.batch)(slice(0, n_rows), scores)
    for evidence in bag.evidence(rows.batch):
        np.add.at(summed, evidence.rows, evidence.nats)
    np.testing.assert_allclose(summed, scores, atol=1e-9)
    features = term.held_out(tally, context, rows, np.zeros(n_rows))
    np.testing.assert_allclose(centred(np.tensordot(context.mix, features, 1)), centred(scores.T), atol=1e-4)


@pytest.mark.usefixtures("both_modes")
@pytest.mark.parametrize("kind", ["text", "tokens", "sparse"])
def test_features_bag_and_evidence_agree(kind):
    check_scores_evidence_and_features_agree(*counted(*sample_inputs()[kind]))


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("n_classes", [2, 12])
@pytest.mark.parametrize("markers", [False, True])
def test_the_kernel_sums_what_numpy_shows_token_by_token(n_classes, markers):
    check_scores_evidence_and_features_agree(*counted(*corpus(150, n_classes), markers=markers))


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("n_classes", [2, 12])
def test_holding_out_equals_forgetting_the_row(n_classes):
    """But for the mean size of a class, which one row hardly moves, and the two tilts, which follow size."""
    term, tally, context, rows = counted(*corpus(2000, n_classes))
    held_out = term.held_out(tally, context, rows, np.ones(2000))
    for row in range(10):
        one = Rows(rows.batch.take(slice(row, row + 1)), rows.labels[row : row + 1], None, n_classes)
        expected = term.held_out(tally.plus(term.count(one), -1), context, one, np.zeros(1))
        np.testing.assert_allclose(
            centred(held_out[:-2, :, row : row + 1]), centred(expected[:-2]), rtol=0.03, atol=0.02
        )


@pytest.mark.usefixtures("compiled")
def test_copies_of_every_row_change_nothing():
    texts, labels = corpus(200, 3)
    term, tally, context, rows = counted(texts, labels)
    _, fivefold, _, _ = counted(texts, labels, np.full(200, 5.0))
    np.testing.assert_allclose(
        term.held_out(fivefold, context._replace(unit=5.0), rows, np.full(200, 5.0)),
        term.held_out(tally, context, rows, np.ones(200)),
        atol=1e-4,
    )


def test_forgetting_restores_the_counts_exactly():
    term, tally, _, _ = counted(*corpus(40, 3))
    texts, labels = corpus(20, 3, seed=1)
    more = term.count(Rows(as_batch(texts), labels, None, 3))
    np.testing.assert_equal(tally.plus(more).plus(more, -1).state(), tally.state() | trimmed(tally))


def trimmed(tally):
    text, edges = tally.whole.lexicon
    return {"text": text[: edges[-1]]}


def test_evidence_names_real_words():
    term, tally, context, _ = counted(["Free vouchers now", "lunch today"], np.array([0, 1], np.int32))
    evidence = next(term.bag(tally, context).evidence(as_batch(["FREE voucher zzqx", ""])))
    codes, names = evidence.words()
    assert [names[code] for code in codes] == ["free", "voucher", "zzqx", None]
    assert evidence.known.tolist() == [True, True, False, False]
    assert (evidence.nats[:2, 0] > evidence.nats[:2, 1]).all()


@pytest.mark.usefixtures("compiled")
def test_short_and_long_documents_are_both_calibrated():
    shape = {"n_classes": 4, "lengths": (3, 300), "topical": 0.08}
    model, (texts, labels) = AutoBayes().fit(*corpus(3000, **shape)), corpus(3000, seed=1, **shape)
    probabilities, lengths = model.predict_proba(texts), np.array([text.count(" ") for text in texts])
    for part in (lengths < 10, lengths > 100):
        right = probabilities[part].argmax(axis=1) == labels[part]
        assert probabilities[part].max(axis=1).mean() == pytest.approx(right.mean(), abs=0.08)


@pytest.mark.usefixtures("compiled")
def test_text_that_tells_nothing_leaves_the_priors():
    texts, labels = corpus(2000, 3, topical=0)
    probabilities = AutoBayes().fit(texts[:1500], labels[:1500]).predict_proba(texts[1500:])
    assert np.abs(probabilities - 1 / 3).mean() < 0.03


@pytest.mark.usefixtures("compiled")
def test_a_rare_class_is_found_more_often_than_by_the_textbook():
    texts, labels = corpus(5000, 4, topical=0.4)
    kept = np.flatnonzero((labels < 3) | (np.cumsum(labels == 3) <= 25))
    texts, labels = [texts[row] for row in kept], labels[kept]
    asked, truth = corpus(1000, 4, seed=1, lengths=(20, 30), topical=0.4)
    found = [
        (model.fit(texts, labels).predict(asked)[truth == 3] == 3).mean()
        for model in (AutoBayes(), NaiveBayes())
    ]
    assert found[0] > found[1]


def stories(n, seed):
    """Long texts on 20 subjects. A tag on one in a hundred goes with one of three words, and no subject."""
    rng = np.random.default_rng(seed)
    tagged, texts = rng.random(n) < 0.01, []
    for has_tag in tagged:
        words = [f"w{word}" for word in rng.zipf(1.2, 40) % 20_000]
        words += [f"s{subject}x{word}" for subject in rng.integers(20, size=1) for word in rng.zipf(1.5, 20)]
        words += [f"marker{rng.integers(3)}"] * int(has_tag or rng.random() < 0.001)
        texts.append(" ".join(rng.permutation(words)))
    return texts, tagged


@pytest.mark.usefixtures("compiled")
def test_a_few_words_that_mark_a_rare_class_outweigh_its_chance_ones():
    model, (texts, tagged) = AutoBayes().fit(*stories(2500, 0)), stories(3000, 1)
    chances = model.predict_proba(texts)[:, 1]
    assert average_precision_score(tagged, chances) > 0.85
    assert (chances[tagged] > 0.5).mean() > 0.8


@pytest.mark.usefixtures("both_modes")
@pytest.mark.parametrize("n_classes", [2, 9])
def test_markers_follow_their_formula(n_classes):
    rng = np.random.default_rng(0)
    labels = np.maximum(np.arange(60, dtype=np.int32) - 20, 0) % n_classes
    bags = [[f"w{word}" for word in rng.choice(12, 4, replace=False)] for _ in labels]
    term, tally, context, rows = counted({"t": bags}, labels)
    prominence = round(1024 / (1 + 2 / 8) ** 0.5) / 1024
    present = np.array([[f"w{word}" in bag for word in range(12)] for bag in bags])
    counts, sizes = prominence * present.T @ np.eye(n_classes)[labels], np.bincount(labels) + 2
    excess = np.maximum(
        counts / (counts.sum(axis=1, keepdims=True) + 1) - counts.sum(axis=0) / counts.sum(), 0
    )
    broad, sharp = present @ (excess * counts / sizes), present @ (excess**4 * counts / sizes * prominence)
    rarity = 1 + np.log(sizes.sum() / sizes)
    expected = 4 * rarity * broad / (broad + 1e-4) ** 0.5, 8 * rarity * sharp / (sharp + 1e-12) ** 0.75
    features = term.held_out(tally, context, rows, np.zeros(60))
    np.testing.assert_allclose(features[7:9].transpose(0, 2, 1), expected, atol=1e-3)


@pytest.mark.parametrize(("group", "opening"), [(WORD, 8), (PIECE, 40)])
def test_listed_prominences_are_the_computed_ones(group, opening):
    listed = listed_prominences(40.0)[group]
    computed = [[prominence(uses, place / opening) for place in range(1024)] for uses in range(8)]
    np.testing.assert_array_equal(listed, computed)


def test_options_are_saved(tmp_path):
    rows = read_table(EXAMPLES / "messages.csv")
    model = AutoBayes(families={"text": Text(word_ngrams=3, char_ngrams=(2, 3))}).fit(rows, "label")
    model.save(tmp_path / "model")
    asked = {"text": ["claim a free prize", "see you at lunch"]}
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(asked), model.predict_proba(asked))
    assert model.predict(asked).tolist() == ["spam", "ham"]


@pytest.mark.usefixtures("compiled")
def test_the_bank_transactions_example():
    rows = read_table(EXAMPLES / "transactions.csv")
    earlier, later = rows[:400], rows[400:]
    assert rows["category"].n_unique() == 30
    assert AutoBayes().fit(earlier, "category").score(later.drop("category"), later["category"]) > 0.9


@pytest.mark.usefixtures("compiled")
def test_blank_or_unknown_text_gives_the_priors():
    texts, labels = corpus(600, 5)
    labels = np.minimum(labels, 2)
    probabilities = AutoBayes().fit(texts, labels).predict_proba(["", None, "zzqx", "\ud800\0"])
    np.testing.assert_allclose(probabilities, np.tile(np.bincount(labels) / 600, (4, 1)))


def test_a_sparse_matrix_is_weighed_as_words_are():
    texts, labels = corpus(400, 3, topical=0.5)
    X = CountVectorizer().fit_transform(texts)
    by_words = AutoBayes(families=Text(word_ngrams=1, char_ngrams=0)).fit(texts[:300], labels[:300])
    by_counts = AutoBayes().fit(X[:300], labels[:300])
    assert by_counts.score(X[300:], labels[300:]) == pytest.approx(
        by_words.score(texts[300:], labels[300:]), abs=0.06
    )


def test_importance_follows_the_weights():
    term, tally, context, _ = counted(*corpus(60, 3, topical=0.5))
    none, slight, full = (
        next(
            term.profiles(tally, context._replace(weights=scale * context.weights), WordChoice(5))
        ).importance
        for scale in (0, 0.001, 1)
    )
    assert none == pytest.approx(0, abs=1e-9)
    assert 0 < slight < full / 4 < np.log(3)


@pytest.mark.usefixtures("compiled")
def test_many_short_texts_are_kept_if_they_tell_and_left_out_if_not():
    (titles, labels), (names, _) = corpus(6000, 2, 0, (4, 7), topical=0.5), corpus(6000, 2, 2, (4, 7))
    model = AutoBayes().fit({"title": titles, "name": names}, labels)
    assert model.model_.schema.used == ["title"]
