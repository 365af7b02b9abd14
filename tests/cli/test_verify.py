from tests.support import bridge
from tests.support.files import read, write

AGENT = {
    "trajectory_id": "t1",
    "question": bridge.QUESTION,
    "gold_answer": "GOLD-SECRET",
    "steps": [
        {"step_type": "search", "think": "", "search": "Orlow", "documents": 'Doc 1(Title: "Orlow (bridge)") By Ida.'},
        {"step_type": "reason", "think": "Ida was born in Oslo.", "judge_label": "GOLD-BAD"},
        {"step_type": "answer", "think": "", "answer": "Bergen"},
    ],
}


def test_another_agents_steps_each_get_a_verdict(prostep, model, server, tmp_path):
    server.script = lambda asked: bridge.BAD if "Oslo" in asked.prompt.partition("Current Step")[2] else bridge.GOOD
    assert prostep("verify", write(tmp_path / "in.jsonl", AGENT), "--out", tmp_path / "out.jsonl", *model)[0] == 0
    (row,) = read(tmp_path / "out.jsonl")
    assert (row["trajectory_id"], row["score"]) == ("t1", 0)
    assert [step["verdict"]["label"] for step in row["steps"]] == ["good", "bad", "good"]
    assert "Doc 1(Title: Orlow (bridge)) By Ida." in server.asked[0].prompt
    assert "GOLD" not in str(server.asked)


def test_our_own_results_are_read_as_they_are(prostep, corpus, model, tmp_path):
    results = tmp_path / "results.jsonl"
    results.write_text(prostep("ask", bridge.QUESTION, "--corpus", corpus, "--json", *model)[1], encoding="utf-8")
    prostep("verify", results, "--out", tmp_path / "out.jsonl", *model)
    (row,) = read(tmp_path / "out.jsonl")
    assert (row["score"], len(row["steps"])) == (1, len(read(results)[0]["steps"]))


def test_a_file_of_something_else_is_refused(prostep, corpus, model, tmp_path):
    status, _, err = prostep("verify", corpus, "--out", tmp_path / "out.jsonl", *model)
    assert status == 1
    assert "line 1: no 'steps' field" in err


def test_the_reply_limit_is_sent_and_a_job_resumes_only_with_the_same(prostep, model, server, tmp_path):
    job = "verify", write(tmp_path / "in.jsonl", AGENT), "--out", tmp_path / "out.jsonl", *model
    assert prostep(*job, "--reply-limit", 777)[0] == 0
    assert {asked["max_tokens"] for asked in server.asked} == {777}
    assert "other settings" in prostep(*job, "--reply-limit", 888)[2]
