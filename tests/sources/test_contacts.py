"""Contacts are told from short texts that merely have many digits."""

import numpy as np
import pytest

from deciban import NaiveBayes
from deciban.columns.values.contacts import look_like_contacts

CONTACTS = [
    "ann@example.org",
    "+44 (0)20 7946 0958",
    "(+33) 1 99 00 12 34",
    "(202) 555-0143 ext. 12",
    "Tel: 202.555.0143",
    "4111 1111 1111 1111",
    "GB29 NWBK 6016 1331 9268 19",
    "INV-2024-000123",
    "123e4567-e89b-12d3-a456-426614174000",
]
TEXTS = ["w1 w23 w456 w78", "2 x 500ml, 12 x 330ml", "error 404 at 10:32:07", "order 1234567 came late"]


@pytest.mark.parametrize("value", CONTACTS + TEXTS)
def test_what_is_a_contact(value):
    assert look_like_contacts([value]) == (value in CONTACTS)


def test_short_texts_with_many_digits_are_learned():
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    notes = [" ".join(f"w{n}" for n in rng.integers(100, 130, 6) + 30 * label) for label in y]
    table = {"note": notes, "x": rng.normal(size=300)}
    model = NaiveBayes().fit(table, y)
    assert model.model_.schema.columns["note"].kind == "text"
    assert model.score(table, y) == 1
