"""Wrote the format 1 files here. It must be run with release 0.1.0, from the project's root."""

import json
import sys
from pathlib import Path

import numpy as np

import deciban
from deciban import AutoBayes, NaiveBayes, Text
from deciban.cli.main import main

HERE = Path(__file__).parent


def table(n, seed):
    """The label needs two numbers together, and a colour with a flag. A blank wait is evidence."""
    rng = np.random.default_rng(seed)
    u, v = rng.integers(-20, 20, (2, n)) / 2
    colour, flag = rng.choice(["red", "green", "blue", "grey"], n), rng.random(n) < 0.5
    y = np.where(u * v + rng.normal(0, 4, n) > 0, np.where((colour == "red") ^ flag, "a", "b"), "c")
    wait = np.where(rng.random(n) < np.where(y == "a", 0.5, 0.05), None, rng.poisson(3, n))
    words = [" ".join(f"w{word}" for word in rng.integers(6, size=3) + 2 * "abc".index(label)) for label in y]
    columns = {"u": u, "v": v, "colour": colour, "flag": flag, "wait": wait, "note": np.array(words), "y": y}
    columns["clicks"] = rng.poisson(1 + (y == "b"))
    return [
        dict(zip(columns, row, strict=True))
        for row in zip(*(c.tolist() for c in columns.values()), strict=True)
    ]


def message(label, number):
    words = {"spam": "cheap pills prize winner offer", "ham": "meeting agenda lunch report draft"}[
        label
    ].split()
    text = " ".join(words[(number + step) % 5] for step in range(3))
    headers = f"From: {label}{number % 3}@example.org\nSubject: {text}\nMessage-ID: <{label}{number}@x>"
    return f"{headers}\n\n{text} {number}\n"


def write_mailbox(path, label, numbers):
    path.write_text("".join(f"From x Thu Jan  1 00:00:00 2026\n{message(label, n)}\n" for n in numbers))
    return str(path)


if __name__ == "__main__":
    assert deciban.__version__ == "0.1.0"
    ignored = dict.fromkeys(["u", "v", "colour", "flag", "wait", "clicks"], "ignore")
    models = {
        "groups": AutoBayes({"note": "ignore", "clicks": "poisson"}),
        "text": AutoBayes(ignored | {"note": Text()}),
        "joint": NaiveBayes({"note": "complement", "u": "kernel"}, [("colour", "flag")], 0.5),
    }
    asked = {"train": table(600, 0), "test": table(300, 1)}
    kept = {"rows": {name: [list(row.values()) for row in rows] for name, rows in asked.items()}}
    kept["columns"] = list(asked["test"][0])
    for name, model in models.items():
        model.fit(asked["train"], "y").save(HERE / f"1-{name}.deciban")
        kept[name] = model.predict_proba(asked["test"]).round(12).tolist()
    (HERE / "1-more.json").write_text(json.dumps(kept, separators=(",", ":")))
    boxes = {label: write_mailbox(Path(sys.argv[1]) / label, label, range(20)) for label in ("spam", "ham")}
    main(
        [
            "mail",
            "learn",
            "--model",
            str(HERE / "1-mail.deciban"),
            "--spam",
            boxes["spam"],
            "--ham",
            boxes["ham"],
        ]
    )
