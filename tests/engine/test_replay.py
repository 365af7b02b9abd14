"""A large model's recorded replies, as policy and as judge, to questions about the benchmark's notes."""

import json
from pathlib import Path

import pytest

from prostep import Corpus, OpenAIChat, ProStep

NOTES = Path(__file__).parents[2] / "benchmarks" / "notes" / "corpus"
RECORDED = [json.loads(line) for line in Path(__file__).with_name("recorded.jsonl").read_bytes().splitlines()]


@pytest.mark.parametrize("recorded", RECORDED, ids=lambda recorded: recorded["question"])
def test_the_same_replies_give_the_same_result_with_no_other_call(server, cache, recorded):
    replies = {role: list(recorded[role]) for role in ("policy", "judge")}
    server.script = lambda asked: replies[asked["model"]].pop(0)
    policy, judge = (OpenAIChat(role, base_url=server.url) for role in replies)
    result = ProStep(Corpus(NOTES), llm=policy, verifier=judge).ask(recorded["question"])
    assert (result.status, result.kind, result.text) == (recorded["status"], recorded["kind"], recorded["text"])
    assert (len(server.asked), result.warnings) == (len(recorded["policy"] + recorded["judge"]), ())
