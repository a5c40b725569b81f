import os
import sys

import pytest

from deciban.mail import batches
from deciban.runtime import threads

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")

MESSAGES = [(number, b"%d" % number) for number in range(20)]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(threads, "_chosen", 2)
    monkeypatch.setattr(batches.Policy, "mode", "interpreted")
    for size in ("_FIRST_BATCH", "_BATCH", "_LARGEST_BATCH"):
        monkeypatch.setattr(batches, size, 3000)


def parsed(parse):
    return [pair for batch in batches.parsed_batches(MESSAGES, parse) for pair in batch]


def test_workers_share_the_work_and_keep_its_order():
    found = parsed(lambda raw: (int(raw), os.getpid()))
    assert [(key, value) for key, (value, _) in found] == [(number, number) for number in range(20)]
    assert len({pid for _, (_, pid) in found}) == 7


def test_a_worker_that_dies_or_cannot_start_loses_nothing(monkeypatch):
    parent = os.getpid()
    assert parsed(lambda raw: raw if os.getpid() == parent else os._exit(1)) == MESSAGES

    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    assert parsed(bytes) == MESSAGES


def test_a_worker_s_error_is_raised_and_no_worker_is_left(monkeypatch):
    started, fork = [], os.fork
    monkeypatch.setattr(os, "fork", lambda: started.append(fork()) or started[-1])
    with pytest.raises(ZeroDivisionError):
        parsed(lambda raw: 1 / (int(raw) - 4))
    assert len(started) > 1
    for pid in started:
        with pytest.raises(ChildProcessError):
            os.waitpid(pid, os.WNOHANG)
