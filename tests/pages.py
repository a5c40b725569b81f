"""Working the report's what-if panel in a browser."""

import datetime as dt
import json

import numpy as np
import pytest

# As the reader would, but without a round trip for each field. Only a column that has no tick for it
# treats a blank as left out.
_FILL = """values => {
  for (const field of document.querySelectorAll('#controls .inputs > :first-child')) {
    const value = values[field.ariaLabel], tick = field.parentNode.querySelector('[type=checkbox]');
    field.value = value ?? '';
    field.dispatchEvent(new Event('input'));
    if (value === null && tick) tick.click();
  }
  const lines = [...document.querySelectorAll('[data-decibans]')];
  return [document.getElementById('verdict').dataset.probabilities, lines.map(line => line.dataset.decibans)];
}"""


def chances(page):
    return json.loads(page.get_attribute("#verdict", "data-probabilities"))


def agrees(page, model, row):
    """With the row filled in, the panel equals `predict_proba`, and its lines add up."""
    typed = {
        name: value.isoformat() if isinstance(value, dt.datetime) else value for name, value in row.items()
    }
    shown, decibans = page.evaluate(_FILL, typed)
    np.testing.assert_allclose(json.loads(shown), model.predict_proba([row])[0], atol=1e-5, err_msg=str(row))
    *parts, total = map(float, decibans)
    if np.isfinite([*parts, total]).all():
        assert sum(parts) == pytest.approx(total, abs=1e-3)


def partial_rows(rows, seed=0):
    rng = np.random.default_rng(seed)
    for row in rows.iter_rows(named=True):
        yield {name: value for name, value in row.items() if rng.random() < 0.8}
