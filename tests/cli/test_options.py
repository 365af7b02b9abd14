import json

import pytest

from prostep import Passage
from tests.support import bridge
from tests.support.files import read, write


def manual(query):
    filler = " ".join(f"Herring lot {number} was smoked over alder." for number in range(600))
    return [Passage(f"{bridge.FOUNDER.text} {filler}", metadata={"file_name": "founders.pdf", "page_label": "4"})]


ASK = "ask", "Where was Ida Varnek born?", "--retriever", f"{__name__}:manual"


def test_the_reply_limit_is_sent_on_every_call(prostep, model, server):
    assert prostep(*ASK, *model, "--reply-limit", 777)[0] == 0
    assert [asked["max_tokens"] for asked in server.asked] == [777, 777]


def test_prompts_are_cut_to_the_context_window(prostep, model, server):
    assert json.loads(prostep(*ASK, *model, "--json")[1])["warnings"] == []
    server.asked.clear()
    result = json.loads(prostep(*ASK, *model, "--json", "--context-window", 3000)[1])
    assert (result["status"], bool(result["warnings"])) == ("verified", True)
    assert max(len(str(asked["messages"])) for asked in server.asked) < 3000 * 4


def test_a_source_with_no_title_is_named_by_its_file(prostep, model):
    assert "source: p1 (founders.pdf, page 4)" in prostep(*ASK, *model)[1].splitlines()


@pytest.mark.parametrize("flag", ["--reply-limit", "--context-window"])
def test_a_limit_needs_a_model(prostep, flag):
    status, _, err = prostep(*ASK, flag, 4096)
    assert (status, "need --model" in err) == (1, True)


@pytest.mark.parametrize("flag", ["--reply-limit", "--context-window"])
@pytest.mark.parametrize("command", [("ask", "--questions"), ("eval",)])
def test_a_job_resumes_only_with_the_same_limits(prostep, corpus, model, server, tmp_path, command, flag):
    questions = write(tmp_path / "questions.jsonl", {"question": bridge.QUESTION, "answer": bridge.ANSWER})
    job = *command, questions, "--corpus", corpus, "--out", tmp_path / "out", *model
    assert prostep(*job, flag, 4096)[0] == 0
    server.asked.clear()
    assert "1 kept from an earlier run" in prostep(*job, flag, 4096)[2]
    assert "other settings" in prostep(*job, flag, 8192)[2]
    assert "other settings" in prostep(*job)[2]
    assert server.asked == []


def test_the_encoding_reaches_the_corpus_and_a_job_resumes_only_with_the_same_text(prostep, model, tmp_path, cache):
    (notes := tmp_path / "notes.txt").write_text(bridge.FOUNDER.text, encoding="cp1250")
    questions, out = write(tmp_path / "questions.jsonl", {"question": ASK[1]}), tmp_path / "out.jsonl"
    job = "ask", "--questions", questions, "--corpus", notes, "--out", out, *model
    assert prostep(*job, "--encoding", "cp1250")[0] == 0
    assert [source["text"] for row in read(out) for source in row["sources"]] == [bridge.FOUNDER.text]
    assert "1 kept from an earlier run" in prostep(*job, "--encoding", "cp1250")[2]
    assert "other settings" in prostep(*job, "--encoding", "cp1252")[2]
    assert "unknown encoding 'polish'" in prostep(*job, "--encoding", "polish")[2]
    assert "--encoding is for --corpus" in prostep(*ASK, *model, "--encoding", "cp1250")[2]
