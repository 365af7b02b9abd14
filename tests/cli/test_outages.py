"""A row that a failed call left unjudged fails its command, and the next run does it again."""

import sys

import pytest

from prostep import Passage, Step, Trajectory
from prostep.formats.labels import LabelledStep
from tests.support import bridge
from tests.support.files import read, write
from tests.support.server import Reply

BUSY = Reply("slow down", status=429, headers={"Retry-After": "0"})
QUESTIONS = [f"Where was Ida Varnek born, take {n}?" for n in range(4)]


@pytest.fixture
def commands(tmp_path, model, monkeypatch):
    """Each with the file of its rows."""
    monkeypatch.setitem(sys.modules, "codecarbon", None)
    questions = write(tmp_path / "q.jsonl", *({"question": text, "answer": "Łeba"} for text in QUESTIONS))
    paths = (
        Trajectory(text, (Step(search=text, passages=(Passage("Łeba."),)), Step(answer="Łeba"))) for text in QUESTIONS
    )
    steps = write(
        tmp_path / "s.jsonl", *(LabelledStep(path, n < 2, "person").to_dict() for n, path in enumerate(paths))
    )
    out, search = tmp_path / "out" / "results.jsonl", ["--retriever", "tests.support.bridge:retriever"]
    given = {
        "ask": ["ask", "--questions", questions, *search, "--out", out],
        "eval answers": ["eval", questions, *search, "--out", out.parent],
        "eval steps": ["eval", steps, "--out", out.parent],
        "verify": ["verify", steps, "--out", out],
    }
    return {name: ([*words, *model], out) for name, words in given.items()}


@pytest.fixture(params=["ask", "eval answers", "eval steps", "verify"])
def job(request, commands):
    return commands[request.param]


def judge_gives(reply, on="take"):
    return lambda asked: reply if asked.is_judge and on in asked.prompt else bridge.script(asked)


@pytest.mark.parametrize(("reply", "on", "count"), [(BUSY, "take", 4), (BUSY, "take 2", 1), ("Hmm.", "take 2", 1)])
def test_unjudged_rows_fail_the_command_and_are_redone(prostep, job, server, reply, on, count):
    command, out = job
    server.script = judge_gives(reply, on)
    status, _, err = prostep(*command)
    assert status == 1
    assert f"{count} of 4 rows are unjudged or incomplete, the first because: scripted " in err.splitlines()[-1]
    assert err.endswith("run the same command again to redo them\n")
    server.script, server.asked = bridge.script, []
    assert prostep(*command)[0] == 0
    assert sum(asked.is_judge for asked in server.asked) == count
    assert (len(read(out)), '"label": "unknown"' in out.read_text(encoding="utf-8")) == (4, False)


def test_a_row_that_keeps_failing_is_never_given_up(prostep, job, server):
    server.script = judge_gives("Hmm.", "take 2")
    assert [prostep(*job[0])[0] for _ in range(4)] == [1] * 4


def test_a_lasting_unknown_neither_fails_nor_is_redone(prostep, job, server):
    server.script = judge_gives(Reply("filtered", status=400))
    assert prostep(*job[0])[0] == 0
    server.asked = []
    assert (prostep(*job[0])[0], server.asked) == (0, [])


def test_an_unknown_that_was_stored_without_its_kind_is_redone(prostep, job, server):
    command, out = job
    server.script = judge_gives(Reply("filtered", status=400), "take 2")
    prostep(*command)
    out.write_bytes(out.read_bytes().replace(b', "retryable": false', b""))
    server.script, server.asked = bridge.script, []
    assert (prostep(*command)[0], {"take 2" in asked.prompt for asked in server.asked}) == (0, {True})


def test_an_answer_that_a_hung_judge_never_saw_is_redone(prostep, commands, server):
    command, out = commands["ask"]
    server.script = judge_gives(Reply(delay=60), "take 2")
    status, _, err = prostep(*command, "--max-seconds", 3)
    assert (status, "1 of 4 rows" in err, "seconds ran out" in err) == (1, True, True)
    server.script = bridge.script
    assert prostep(*command, "--max-seconds", 3)[0] == 0
    assert [row["status"] for row in read(out)] == ["verified"] * 4


def test_a_deferred_answer_is_redone_too(prostep, commands, server):
    command, out = commands["ask"]
    server.script = judge_gives(BUSY)
    assert (prostep(*command, "--on-unverified", "defer")[0], read(out)[0]["status"]) == (1, "deferred")
    server.script = bridge.script
    assert (prostep(*command, "--on-unverified", "defer")[0], read(out)[0]["status"]) == (0, "verified")


def test_a_policy_whose_replies_left_no_answer_is_asked_again(prostep, commands, server):
    command, out = commands["ask"]
    server.script = lambda asked: "" if "take 2" in asked.prompt else bridge.script(asked)
    assert (prostep(*command)[0], read(out)[2]["answer"]) == (1, None)
    server.script = bridge.script
    assert (prostep(*command)[0], read(out)[2]["status"]) == (0, "verified")
