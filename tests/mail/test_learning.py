import mailbox
import random
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import deciban
from deciban.mail.explanation import clues
from deciban.mail.rows import read_identified, read_row
from deciban.mail.spam_filter import SpamFilter
from deciban.runtime.kernels import Policy
from deciban.sources.mail.boxes import read_messages


def messages(path):
    return [read_identified(message.raw) for message in read_messages(path)]


def scores(spam_filter):
    rows = [row for path in ("offer.eml", "meeting.eml") for _, row in messages(path)]
    return spam_filter.decibans(rows).tolist()


def test_a_message_counts_once_moves_and_is_forgotten(mail, piped, model):
    before = scores(SpamFilter.load(model))
    Path("copy").write_bytes(piped("filter", Path("offer.eml").read_bytes().replace(b"\n", b"\r\n")).stdout)
    holds = f"{model} holds %d spam and %d ham.\n"
    assert mail("learn --spam offer.eml copy")[1] == "Learned 1 spam and 0 ham; knew 1 already. " + holds % (
        13,
        12,
    )
    as_spam = scores(SpamFilter.load(model))
    assert mail("learn --ham copy")[1] == "Learned 0 spam and 0 ham; moved 1 to ham. " + holds % (12, 13)
    assert scores(SpamFilter.load(model))[0] < before[0] < as_spam[0]
    assert mail("forget offer.eml meeting.eml")[1] == "Forgot 0 spam and 1 ham; didn't know 1. " + holds % (
        12,
        12,
    )
    assert scores(SpamFilter.load(model)) == pytest.approx(before)


def test_a_message_given_as_both_ends_as_ham(mail):
    assert "12 spam and 13 ham" in mail("learn --ham offer.eml --spam offer.eml")[1]


@pytest.mark.parametrize("mode", ["interpreted", "compiled"])
def test_one_at_a_time_in_any_order_and_with_slips_equals_all_at_once(model, monkeypatch, mode):
    monkeypatch.setattr(Policy, "mode", mode)
    lessons = [(label, message) for label in ("spam", "ham") for message in messages(f"{label}.mbox")]
    rng, spam_filter = random.Random(0), SpamFilter.empty()
    slips = [(rng.choice(["spam", "ham", None]), message) for _, message in rng.choices(lessons, k=20)]
    for label, (identity, row) in slips + rng.sample(lessons, len(lessons)):
        spam_filter = spam_filter.with_messages({identity: row}, label)
    assert spam_filter.counts == {"spam": 12, "ham": 12}
    assert scores(spam_filter) == pytest.approx(scores(SpamFilter.load(model)))


def test_unsure_until_it_knows_ten_of_each(mail):
    assert "holds 0 spam and 0 ham" in mail("forget spam.mbox ham.mbox")[1]
    assert mail("classify offer.eml")[:2] == (2, "unsure\t0.500000\t0.00\toffer.eml\n")
    mail("learn --spam spam.mbox")
    source, hams = mailbox.mbox("ham.mbox"), mailbox.Maildir("hams")
    for number in range(10):
        code, _, complaint = mail("classify meeting.eml")
        assert (code, "10 spam and as many ham" in complaint) == (2, True)
        hams.add(source[number])
        mail("learn --ham hams")
    source.close()
    assert mail("classify meeting.eml")[::2] == (1, "")


def test_a_message_with_no_body_is_learned_and_scored_from_its_headers(mail, model):
    head = b"From: deals@bargains.example.org\nX-Mailer: Blaster %d\n"
    before = SpamFilter.load(model).decibans([read_row(head % 2)])
    Path("bare").write_bytes(head % 1)
    mail("learn --spam bare")
    after = SpamFilter.load(model)
    assert after.decibans([read_row(head % 2)]) > before
    assert {clue.token: clue.decibans for clue in clues(after, read_row(head % 2))}["x-mailer:blaster"] > 0


def test_it_is_an_ordinary_model_file(model):
    row = read_row(Path("offer.eml").read_bytes())
    ham, spam = deciban.load(model).predict_log_proba([row._asdict()])[0]
    assert (spam - ham) * 4.342944819 == pytest.approx(scores(SpamFilter.load(model))[0])


@pytest.mark.skipif(sys.platform != "linux", reason="the data folder is Linux's")
def test_the_default_model_is_private_and_in_the_data_folder(mail, monkeypatch, tmp_path):
    monkeypatch.delenv("DECIBAN_MAIL_MODEL")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    path = tmp_path / "data/deciban/mail.deciban"
    assert str(path) in mail("learn --spam offer.eml")[1]
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]


def test_a_failed_command_changes_nothing(mail, model):
    before = model.read_bytes()
    assert mail("learn --spam offer.eml --ham mistyped")[0] == 3
    assert model.read_bytes() == before
    assert mail("learn --model offer.eml --ham meeting.eml")[0] == 3
    assert Path("offer.eml").read_bytes().startswith(b"Received")


def test_eight_learners_lose_nothing_and_a_reader_always_sees_a_whole_model(model, command):
    for number in range(8):
        Path(f"{number}.eml").write_text(f"Subject: word{number}\n\nbody\n")
    learners = [subprocess.Popen([*command, "learn", "--spam", f"{number}.eml"]) for number in range(8)]
    while any(learner.poll() is None for learner in learners):
        seen = SpamFilter.load(model)
        assert seen.model.class_counts.tolist() == [12, seen.counts["spam"]]
    assert [learner.returncode for learner in learners] == [0] * 8
    assert SpamFilter.load(model).counts == {"spam": 20, "ham": 12}


def test_a_reader_does_not_wait_for_a_learner(piped, model):
    from deciban.runtime.files import locked

    with locked(model):
        assert piped("classify meeting.eml").returncode == 1


@pytest.mark.parametrize("killed", [False, True])
def test_a_full_disk_or_a_kill_while_writing_leaves_the_old_model(model, mail, killed):
    pytest.importorskip("resource")
    script = f"""
import resource, signal, sys
from deciban.cli.main import main
sys.dont_write_bytecode = True
signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if killed else "SIG_IGN"})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))
sys.exit(main(["mail", "learn", "--spam", "offer.eml"]))
"""
    before = model.read_bytes()
    assert subprocess.run([sys.executable, "-c", script]).returncode == (-signal.SIGXFSZ if killed else 3)
    assert model.read_bytes() == before
    assert "13 spam" in mail("learn --spam offer.eml")[1]


def test_a_message_with_nothing_in_it_is_learned_and_forgotten(mail):
    Path("blank").write_bytes(b"X-Spam: yes\n\n")
    assert "1 spam and 0 ham" in mail("learn --model new --spam blank")[1]
    assert "1 spam and 1 ham" in mail("learn --model new --ham meeting.eml")[1]
    assert mail("classify --model new blank")[0] == 2
    assert "holds 0 spam and 0 ham" in mail("forget --model new blank meeting.eml")[1]
