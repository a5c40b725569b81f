"""From Python strings to the result, beside scikit-learn's vectorisers."""

import sys
from collections.abc import Iterator

import numpy as np
import polars as pl
from harness import DATA, Result, peak_megabytes, race, seconds
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from deciban import AutoBayes, NaiveBayes

CORPORA = {"20 Newsgroups": "20newsgroups", "SMS": "sms_spam", "German tweets": "germeval2018"}
COUNTS, SVM = "CountVectorizer + MultinomialNB", "TF-IDF + LinearSVC"
MESSAGE = ["Free entry in our weekly draw! Text WIN to 80000 now to claim your cash prize"]

# What a process takes at its peak, with only its own library loaded.
FIT = """
import sys, polars as pl
rows = pl.read_parquet(sys.argv[1]).filter(split="train")
texts, labels = rows["text"].to_list(), rows["label"].to_list()
"""
PEER = """
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC
"""
FITS = {
    ("NaiveBayes", COUNTS): "MultinomialNB().fit(CountVectorizer().fit_transform(texts), labels)",
    ("AutoBayes", SVM): "LinearSVC().fit(TfidfVectorizer(ngram_range=(1, 2)).fit_transform(texts), labels)",
}


def corpus(name: str, split: str) -> tuple[list[str], np.ndarray]:
    rows = pl.read_parquet(DATA / "text" / f"{name}.parquet").filter(split=split)
    return rows["text"].to_list(), rows["label"].to_numpy().astype(str)


def against_peers(title: str, name: str) -> Iterator[Result]:
    (texts, labels), (asked, _) = corpus(name, "train"), corpus(name, "test")
    textbook, counts = NaiveBayes(), make_pipeline(CountVectorizer(), MultinomialNB())
    auto, svm = (
        AutoBayes(),
        make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC()),
    )
    yield race(
        f"{title}: NaiveBayes fit",
        lambda: textbook.fit(texts, labels),
        COUNTS,
        lambda: counts.fit(texts, labels),
        15,
    )
    yield race(
        f"{title}: NaiveBayes predict_proba",
        lambda: textbook.predict_proba(asked),
        COUNTS,
        lambda: counts.predict_proba(asked),
        15,
    )
    yield race(
        f"{title}: AutoBayes fit", lambda: auto.fit(texts, labels), SVM, lambda: svm.fit(texts, labels), 8
    )
    yield race(
        f"{title}: AutoBayes predict_proba",
        lambda: auto.predict_proba(asked),
        SVM,
        lambda: svm.decision_function(asked),
        8,
    )
    yield race(
        f"{title}: AutoBayes, one message",
        lambda: auto.predict_proba(MESSAGE),
        SVM,
        lambda: svm.predict(MESSAGE),
        5,
    )


def memory() -> Iterator[Result]:
    path = DATA / "text" / "20newsgroups.parquet"
    for (estimator, peer), fit in FITS.items():
        ours = f"{FIT}import deciban\ndeciban.{estimator}().fit(texts, labels)"
        peaks = [peak_megabytes(sys.executable, "-c", code, path) for code in (ours, FIT + PEER + fit)]
        yield Result(f"20 Newsgroups: {estimator} fit, peak memory", peaks[0], peer, peaks[1], unit="MB")


def linear_time() -> Iterator[Result]:
    """A ratio near 1 is linear time."""
    rng = np.random.default_rng(0)
    prose = " ".join(f"w{word}" for word in rng.zipf(1.2, 2_000_000) % 100_000)
    for title, tenth in {"document": (prose * 2)[: 10**7], "word": "ab" * (10**7 // 2)}.items():
        small, large = (
            seconds(lambda text=text: NaiveBayes().fit([text, "other"], [0, 1]))
            for text in (tenth, tenth * 10)
        )
        yield Result(f"One 100 MB {title}: NaiveBayes fit", large, "ten fits of 10 MB", 10 * small, 0.5)


def run() -> Iterator[Result]:
    if (DATA / "text").is_dir():
        for title, name in CORPORA.items():
            yield from against_peers(title, name)
        if sys.platform == "linux":
            yield from memory()
    yield from linear_time()
