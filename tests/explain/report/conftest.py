"""One tab of each browser serves all the tests."""

import shutil
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from support import EXAMPLES

from deciban import AutoBayes

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def installed(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} isn't installed")


@pytest.fixture(scope="session")
def chromium():
    """The tab, and a list of its errors, its messages and its requests."""
    path, trouble = installed("chromium", "chromium-browser"), []
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=path, args=QUIET).new_page()
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))
        yield page, trouble


@pytest.fixture
def opened(chromium, tmp_path):
    """Opens a report on a phone. The page may raise no error, ask for nothing and not scroll sideways."""
    (page, trouble), path = chromium, tmp_path / "report.html"
    trouble.clear()
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 390, "height": 800})

    def open_report(model, *data):
        model.report(path, *data)
        page.goto(path.as_uri())
        return page

    yield open_report
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert trouble == []


@pytest.fixture(scope="session")
def firefox(tmp_path_factory):
    path, folder = installed("firefox-esr", "firefox"), tmp_path_factory.mktemp("firefox")
    driver = pytest.importorskip("marionette_driver.marionette").Marionette(
        bin=path, port=0, headless=True, workspace=str(folder), gecko_log=str(folder)
    )
    driver.start_session()
    yield driver
    driver.quit()
    driver.cleanup()


@pytest.fixture
def opened_in_firefox(firefox, tmp_path):
    def open_report(model):
        model.report(path := tmp_path / "report.html")
        firefox.navigate(path.as_uri())
        return SimpleNamespace(
            evaluate=lambda script, value: firefox.execute_script(f"return ({script})(arguments[0])", [value])
        )

    return open_report


@pytest.fixture(scope="session")
def transactions():
    """A model of 30 classes, with a text, an amount and a date; and its rows."""
    rows = pl.read_csv(EXAMPLES / "transactions.csv")
    return AutoBayes().fit(rows, "category"), rows, "category"


@pytest.fixture(scope="session")
def reviews():
    """Rows in which every token, even a pair, is common."""
    rng, labels = np.random.default_rng(0), np.arange(900) % 3
    words = np.array(["good", "Poor", "café", "so-so", "!"])
    texts = [" ".join(words[(label + rng.geometric(0.4, rng.integers(1, 7))) % 5]) for label in labels]
    return pl.DataFrame({"review": texts, "stars": labels + rng.normal(size=900), "label": labels})
