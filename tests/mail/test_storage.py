"""A model that is changed a message at a time: amended in place, or rewritten in slices."""

import os
import random
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import deciban
from deciban.columns.tokens.lexicon import Lexicon
from deciban.mail.rows import Row, read_identified, read_row
from deciban.mail.spam_filter import SpamFilter
from deciban.model.container import read_state
from deciban.tallies.token_counts import TokenCounts
from deciban.tallies.tokens import TokenTally


def message(number):
    words = " ".join(f"w{word}" for word in random.Random(number).choices(range(300), k=12))
    return f"Received: from h{number}.example\nSubject: note {number}\n\n{words} only{number}x\n".encode()


def padded(spam_filter, size, cap=None, letters=14):
    """With made-up tokens, so that each column holds `size(its cap)`."""
    rng, tallies = np.random.default_rng(0), {}
    for key, tally in spam_filter.model.tallies.items():
        tally = tally.in_memory()
        n = size(tally.cap) - tally.n_counted
        counts = TokenCounts(
            np.sort(
                rng.integers(2**62, size=n, dtype=np.uint64) * 4 + rng.integers(2, size=n, dtype=np.uint64)
            ),
            np.arange(n + 1),
            rng.integers(2, size=n, dtype=np.uint16),
            rng.geometric(0.7, n) / 4,
            Lexicon(np.full(n * letters, ord("x"), np.uint8), np.arange(n + 1) * letters),
        )
        more = TokenTally(counts, counts.group_totals(2), 0 * tally.documents, n, tally.cap)
        tallies[key] = replace(tally.plus(more), cap=cap or tally.cap)
    return replace(spam_filter, model=replace(spam_filter.model, tallies=tallies), source=None)


@pytest.fixture
def large(model, monkeypatch):
    monkeypatch.setattr("deciban.tallies.stored_tokens._SLICE", 3000)
    padded(SpamFilter.load(model), lambda cap: 20_000).save(model)
    return model


def teach(path, number, label):
    spam_filter = SpamFilter.load_to_change(path)
    spam_filter.with_messages(dict([read_identified(message(number))]), label).save(path)


def n_amendments(path):
    return int(read_state(path).header.note.split()[2], 36)


def in_memory(path):
    return replace(SpamFilter.load(path), model=deciban.load(path).model_, source=None)


def assert_same(path, expected):
    rows = [read_row(message(number)) for number in (0, 1, 2, 99)]
    for found in (SpamFilter.load(path, mapped=True), in_memory(path)):
        assert (found.counts, found.n_tokens) == (expected.counts, expected.n_tokens)
        assert found.decibans(rows).tolist() == expected.decibans(rows).tolist()
    assert in_memory(path).model.digest() == expected.model.digest()


@pytest.mark.parametrize("cap", [None, 20_040], ids=["with room", "pruned on the way"])
def test_changes_to_the_file_equal_the_same_changes_in_memory(large, cap):
    padded(SpamFilter.load(large), lambda _: 20_001, cap).save(large)
    expected, rng, counts = in_memory(large), random.Random(1), set()
    for step in range(30):
        number, label = rng.randrange(9), rng.choices(["spam", "ham", None], [5, 5, 1])[0]
        expected = expected.with_messages(dict([read_identified(message(number))]), label)
        teach(large, number, label)
        counts.add(n_amendments(large))
        if step % 6 == 5:
            assert_same(large, expected)
    assert counts >= {0, 1, 2, 3}
    assert any(tally.pruned for tally in expected.model.tallies.values()) == bool(cap)


def test_a_label_may_go_from_the_file_and_come_back(large):
    def one(number):
        return dict([read_identified(message(number))])

    SpamFilter.empty().with_messages(one(0), "spam").with_messages(one(1), "ham").save(large)
    padded(SpamFilter.load(large), lambda _: 20_000).save(large)
    expected = in_memory(large)
    for steps in ([(2, "spam")], [(1, None)], [(1, "ham")], [(1, "spam"), (0, "ham"), (1, None), (2, None)]):
        stored = SpamFilter.load_to_change(large)
        for number, label in steps:
            stored, expected = (each.with_messages(one(number), label) for each in (stored, expected))
        rows = [read_row(message(0))]
        assert stored.decibans(rows).tolist() == expected.decibans(rows).tolist()
        stored.save(large)
        assert_same(large, expected)


def test_a_message_is_appended_until_the_file_has_grown_by_a_quarter(large):
    before, sizes = large.read_bytes(), []
    teach(large, 0, "spam")
    changed = [
        at for at, (old, new) in enumerate(zip(before, large.read_bytes(), strict=False)) if old != new
    ]
    assert len(changed) == 1
    assert 0 < large.stat().st_size - len(before) < len(before) / 100
    while n_amendments(large):
        sizes.append(large.stat().st_size)
        teach(large, len(sizes), "ham")
    assert len(sizes) > 10
    assert max(sizes) < 1.251 * len(before)
    ours, theirs = read_state(large).arrays, load_file(large)
    assert ours.keys() == theirs.keys()
    assert all(np.array_equal(ours[name], theirs[name]) for name in ours)


def test_a_forgotten_message_leaves_no_word_in_the_file(large):
    teach(large, 1, "ham")
    teach(large, 2, "ham")
    assert b"only1x" in large.read_bytes()
    teach(large, 1, None)
    assert (b"only1x" in large.read_bytes(), b"only2x" in large.read_bytes()) == (False, True)


def test_a_writer_killed_at_any_point_leaves_the_old_model_and_the_next_carries_on(large):
    teach(large, 0, "spam")
    old, expected = large.read_bytes(), in_memory(large)
    teach(large, 1, "spam")
    added = large.read_bytes()[len(old) :]
    for written in (1, 8, 100, len(added)):
        large.write_bytes(old + added[:written])
        assert SpamFilter.load(large).counts == {"spam": 13, "ham": 12}
    teach(large, 2, "ham")
    assert_same(large, expected.with_messages(dict([read_identified(message(2))]), "ham"))


def test_copies_are_whole_models_and_damage_is_noticed(large):
    teach(large, 0, "spam")
    size, copy = large.stat().st_size, Path("copy")
    teach(large, 1, "spam")
    content = large.read_bytes()
    copy.write_bytes(content[:size])  # As tar takes it, if the update comes between its stat and its read.
    assert SpamFilter.load(copy).counts["spam"] == 13
    teach(copy, 2, "spam")
    assert SpamFilter.load(copy).counts["spam"] == 14
    for spoiled in (content[:-1], content[: size + 3], content[:-9] + b"?" + content[-8:]):
        copy.write_bytes(spoiled)
        with pytest.raises(deciban.DecibanError, match="damaged"):
            SpamFilter.load(copy, mapped=True)
    copy.write_bytes(content[:99_999] + bytes([content[99_999] ^ 1]) + content[100_000:])
    with pytest.raises(deciban.DecibanError, match="damaged"):
        teach(copy, 3, "ham")


def test_a_hard_link_keeps_the_model_that_it_was_made_of(large):
    os.link(large, "backup")
    teach(large, 0, "spam")
    assert [SpamFilter.load(path).counts["spam"] for path in ("backup", large)] == [12, 13]


def test_saving_over_another_model_replaces_it(large, taught_once):
    other = Path(shutil.copy(taught_once, "other"))
    SpamFilter.load(large).save(other)
    assert_same(other, in_memory(large))


def test_a_failed_append_changes_nothing(large, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    before = large.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model"):
        teach(large, 0, "spam")
    assert large.read_bytes() == before


@pytest.mark.skipif(sys.platform != "linux", reason="other systems don't enforce the limit")
def test_a_full_model_filters_and_learns_within_dovecots_limit(model, piped, monkeypatch):
    def limit():
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))

    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "64")
    monkeypatch.delenv("DECIBAN_KERNELS", raising=False)
    padded(SpamFilter.load(model), lambda cap: cap).save(model)
    words = " ".join(f"w{number}" for number in range(50_000))
    long = f"Received: from a\nSubject: long\nContent-Type: text/html\n\n<p>{words}".encode()
    for command in ("learn --spam", "learn --ham", "filter"):  # To prune, to amend, and to read that.
        done = piped(command, long, preexec_fn=limit)
        assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.startswith(b"X-Deciban: ")
    assert (SpamFilter.load(model, mapped=True).counts["ham"], n_amendments(model)) == (13, 1)
    for command, classes in (("forget spam.mbox", ["ham"]), ("learn --spam", ["ham", "spam"])):
        done = piped(command, message(0), preexec_fn=limit)
        assert (done.returncode, done.stderr) == (0, b"")
        assert list(SpamFilter.load(model, mapped=True).model.classes.values) == classes


def test_the_servers_kernel_scores_to_the_same_bits(large, kernel_mode):
    kernel_mode("compiled")
    for number, label in enumerate(["spam", "ham", "ham"]):  # So that counts are both added and removed.
        teach(large, number % 2 * 2, label)
    rng, words = (
        random.Random(0),
        [*message(0).decode().split(), "cash", "meeting", "a.b-c", "é", "語", "\n", "x:"],
    )
    texts = ["", " ", "\ud800", *(" ".join(rng.choices(words, k=rng.randrange(900))) for _ in range(30))]
    rows = [Row(*rng.choices(texts, k=3)) for _ in range(60)]
    unusual = [Row("a\0b", "", "cash"), Row("", "", "cash " * 20_000), Row("", "", "cash \U00010437")]
    for spam_filter in (SpamFilter.load(large), in_memory(large)):
        found = list(map(spam_filter.decibans_of, rows + unusual))
        assert found == spam_filter.decibans(rows + unusual).tolist()
        assert None not in [spam_filter._one_row_scorer.nats(row._asdict()) for row in rows]
