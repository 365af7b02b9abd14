"""Made-up questions in the layouts in which the multi-hop sets are published."""

import json

import pytest

from prostep import InputError
from prostep.cli import main
from prostep.formats.questions import read_questions
from prostep.retrieval.loaders import read_passages
from tests.support import bridge
from tests.support.files import read, write

PARAGRAPHS = {
    "Oslo": ["Oslo is cold.", " It has a port."],
    **{p.title: [p.text] for p in (bridge.BRIDGE, bridge.FOUNDER)},
}
GOLD = [bridge.BRIDGE.title, bridge.FOUNDER.title]
ASKED = {"question": bridge.QUESTION, "answer": "Łeba"}
LAYOUTS = {
    "original": {
        "_id": "7",
        "context": list(PARAGRAPHS.items()),
        "supporting_facts": [[title, 0] for title in GOLD * 2],
    },
    "hub": {
        "id": "7",
        "context": {"title": list(PARAGRAPHS), "sentences": list(PARAGRAPHS.values())},
        "supporting_facts": {"title": GOLD, "sent_id": [0, 0]},
    },
    "musique": {
        "id": "7",
        "paragraphs": [
            {"idx": n, "title": title, "paragraph_text": "".join(text), "is_supporting": title in GOLD}
            for n, (title, text) in enumerate(PARAGRAPHS.items())
        ],
        "question_decomposition": [{"question": "Who?", "answer": "Ida", "paragraph_support_idx": 1}],
    },
}


@pytest.fixture(params=LAYOUTS)
def file(request, tmp_path):
    (tmp_path / "set.json").write_text(json.dumps([ASKED | LAYOUTS[request.param]] * 2))
    return tmp_path / "set.json"


def test_it_gives_questions_with_their_gold_and_each_paragraph_once(file):
    question, passages = read_questions(file)[0], list(read_passages(file, file))
    assert (question.id, question.answers, question.gold_titles) == ("7", ("Łeba",), GOLD)
    assert [item.text for item in passages] == ["Oslo is cold. It has a port.", bridge.BRIDGE.text, bridge.FOUNDER.text]
    assert question.gold_ids == [item.id for item in passages[1:]]


@pytest.mark.parametrize("own", [True, False], ids=["its own paragraphs", "another corpus"])
def test_evidence_recall_is_measured(file, own, tmp_path, cache, server):
    source = ["--corpus", str(file)] if own else ["--retriever", "tests.support.bridge:retriever"]
    assert main(["eval", str(file), *source, "--model", "m", "--base-url", server.url, "--out", f"{tmp_path}/e"]) == 0
    assert read(tmp_path / "e" / "summary.json")[0]["runs"][0]["figures"]["evidence_recall"]["value"] == 1


def test_a_context_of_another_kind_is_left_alone(tmp_path):
    (question,) = read_questions(write(tmp_path / "q.jsonl", ASKED | {"_id": 1, "context": ["Oslo is cold."]}))
    assert question.metadata == {}


def test_a_damaged_context_is_refused_with_its_line(tmp_path):
    with pytest.raises(InputError, match="line 1: 'context' must list pairs"):
        read_questions(write(tmp_path / "q.jsonl", ASKED | LAYOUTS["original"] | {"context": [["Oslo", []], ["Rome"]]}))
