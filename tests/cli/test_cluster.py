"""The long jobs on a real Ray cluster of two nodes, against one process. The scripted model is deterministic."""

import signal

import pytest

from prostep_training.cli import main as train
from tests.support import bridge, mills
from tests.support.cluster import LOOPBACK, TOKEN, cluster, kill
from tests.support.files import read, write
from tests.support.processes import start
from tests.support.server import Reply

RETRIEVER = "--retriever", "tests.support.bridge:retriever"


@pytest.fixture(scope="module")
def nodes():
    with cluster(2) as running:
        yield running


@pytest.fixture(autouse=True)
def _loopback(monkeypatch):
    for name, value in (LOOPBACK | TOKEN).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def questions(tmp_path):
    rows = ({"id": f"q{n}", "question": f"{bridge.QUESTION} Take {n}.", "answer": bridge.ANSWER} for n in range(8))
    return write(tmp_path / "questions.jsonl", *rows)


def run(*command, first="pass"):
    """Its exit status and stderr."""
    with start(*command, first=first) as process:
        try:
            errors = process.communicate(timeout=240)[1]
        finally:
            process.kill()
    return process.returncode, errors


def untimed(path):
    return [row | {"cost": row["cost"] | {"seconds": 0}, "run": row["run"] | {"time": 0}} for row in read(path)]


def test_a_local_ray_finishes_what_one_process_began(prostep, questions, model, server, tmp_path):
    ask = "ask", "--questions", questions, *RETRIEVER, *model, "--out"
    prostep(*ask, tmp_path / "one.jsonl")
    assert run("prostep", *ask, tmp_path / "ray.jsonl", "--limit", 2, first="sys.modules['ray'] = None")[0] == 0
    status, errors = run("prostep", *ask, tmp_path / "ray.jsonl", "--ray", "local")
    assert (status, errors.splitlines()[-1].partition(": ")[2]) == (0, "6 verified, 2 kept from an earlier run")
    assert untimed(tmp_path / "ray.jsonl") == untimed(tmp_path / "one.jsonl")


def test_eval_scores_answers_and_labelled_steps(nodes, questions, model, tmp_path):
    steps = [{"search": "Ida", "documents": [bridge.FOUNDER.text]}, {"answer": "Łeba", "judge_label": "good"}]
    rows = {"question": "Where?", "steps": steps}, {"question": "When?", "steps": [steps[1] | {"judge_label": "bad"}]}
    for figure, inputs in (("f1", [questions, *RETRIEVER]), ("auroc", [write(tmp_path / "steps.jsonl", *rows)])):
        assert run("prostep", "eval", *inputs, *model, "--out", tmp_path / figure, "--ray", nodes.address)[0] == 0
        figures = read(tmp_path / figure / "summary.json")[0]["runs"][0]["figures"]
        assert (figures[figure]["value"], "cpu_seconds" in figures) == (1, False)


def test_sampling_gives_the_same_trajectories_and_workers_get_the_key(
    nodes, questions, model, server, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-mine")
    sample = ["sample", str(questions), *RETRIEVER, *model, "--out"]
    train([*sample, str(tmp_path / "one.jsonl")])
    assert run("prostep_training", *sample, tmp_path / "ray.jsonl", "--ray", nodes.address)[0] == 0
    assert read(tmp_path / "ray.jsonl") == read(tmp_path / "one.jsonl")
    assert {asked.authorization for asked in server.asked} == {"Bearer sk-mine"}


def test_labels_that_were_paid_for_outlast_a_teacher_that_goes_down(nodes, model, server, tmp_path):
    search = {"search": "Who?", "documents": [bridge.FOUNDER.text]}
    rows = ({"question": "Who?", "steps": [search, {"answer": f"Town{n}"}]} for n in range(6))
    label = ["label", str(write(tmp_path / "in.jsonl", *rows)), "--out", str(tmp_path / "out.jsonl"), *model]
    down = Reply("slow down", status=429, headers={"Retry-After": "0"})
    server.script = lambda asked: down if "Town4" in asked.prompt else "Label: 0"
    status, errors = run("prostep_training", *label, "--ray", nodes.address)
    assert (status, len(read(tmp_path / "out.jsonl"))) == (1, 5)
    assert "1 of 6 rows are unjudged" in errors
    assert errors.endswith("run the same command again to redo them\n")
    server.script, server.asked = lambda asked: "Label: 0", []
    assert (train(label), len(server.asked)) == (0, 1)


def test_a_worker_that_cannot_start_says_why(nodes, questions, model, tmp_path):
    flags = "--questions", questions, "--out", tmp_path / "out.jsonl", "--retriever", "absent:search", *model
    status, errors = run("prostep", "ask", *flags, "--ray", nodes.address)
    assert status == 1
    assert "cannot start: cannot load --retriever absent:search" in errors.splitlines()[-1]


def test_a_worker_that_reserves_no_gpu_sees_none(nodes, questions, model, tmp_path):
    flags = "--questions", questions, "--out", tmp_path / "out.jsonl", "--limit", 1, *model, "--ray", nodes.address
    retriever = "--retriever", "tests.support.cluster:visible_gpus"
    status, errors = run("prostep", "ask", *flags, *retriever, "--workers", 1)
    assert (status, "local models will run on its CPUs" in errors) == (0, True), errors
    assert "GPUs: []" in (tmp_path / "out.jsonl").read_text()


def test_pairs_are_as_from_one_process_even_if_a_worker_and_its_node_are_lost(nodes, guesser, model, server, tmp_path):
    """It comes last, since the cluster is left with one node."""
    given = [write(tmp_path / "q.jsonl", *mills.QUESTIONS[:12]), "--retriever", "tests.support.mills:retriever"]
    pairs = list(map(str, ["pairs", *given, "--policy", guesser, *model, "--concurrency", 1, "--out"]))
    server.script = mills.judge
    assert train([*pairs, str(tmp_path / "one.jsonl")]) == 0

    def judge_and_kill(asked):
        if mills.NAMES[8] in asked.prompt:
            kill(nodes.nodes[1])
        return Reply(mills.judge(asked), delay=0.3)

    server.script = judge_and_kill
    assert run("prostep_training", *pairs, tmp_path / "ray.jsonl", "--ray", nodes.address)[0] == 0
    assert nodes.nodes[1].wait(10) == -signal.SIGKILL
    assert read(tmp_path / "ray.jsonl") == read(tmp_path / "one.jsonl")


@pytest.mark.parametrize(
    ("flags", "cause"), [(["--ray", "local"], "--ray is for a file"), (["--workers", 2], "need --ray")]
)
def test_flags_that_would_do_nothing_are_refused(prostep, questions, tmp_path, flags, cause):
    asked = ["Who?"] if "--ray" in flags else ["--questions", questions, "--out", tmp_path / "out.jsonl"]
    assert cause in prostep("ask", *asked, *RETRIEVER, *flags)[2]
