import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from prostep import Corpus, InputError, ModelError, OpenAIChat, ProStep, Step, Trajectory, UnreachableError
from prostep.cli import main
from prostep.engine.factory import make_verifier
from prostep.formats.trajectories import trajectory_to_dict
from prostep.runtime.run import run_one
from prostep.schema.steps import PlannedSearch
from tests.server.test_service import STEPS, held
from tests.support import bridge
from tests.support.files import read, write
from tests.support.service import metric, serving, until

NOTES = Path(__file__).parents[2] / "examples" / "notes"


def test_a_url_judges_as_its_model_would_here(service, llm):
    here = ProStep(
        bridge.retriever, llm=llm, verifier=OpenAIChat("judge", base_url=service.model.url), checking="every"
    )
    there = ProStep(bridge.retriever, llm=llm, verifier=service.url)
    wanted = here.ask(bridge.QUESTION)
    for result in there.ask(bridge.QUESTION), asyncio.run(there.aask(bridge.QUESTION)):
        assert (result.status, result.steps, result.sources) == ("verified", wanted.steps, wanted.sources)
        assert (result.run["models"], result.cost.input_tokens) == (wanted.run["models"], wanted.cost.input_tokens)


@pytest.mark.parametrize("kind", [Step, PlannedSearch])
def test_the_service_reads_a_searchs_source_and_whether_it_has_run(service, kind):
    steps = Step(search="Ida", source="wiki"), kind(search="Ida", source="tickets")
    trajectory = Trajectory(bridge.QUESTION, steps, (("user", "Hello"),))
    for verifier in OpenAIChat("judge", base_url=service.model.url), service.url:
        assert run_one(make_verifier(verifier).verify(trajectory)).label == "good"
    here, there = service.model.asked
    assert there.prompt == here.prompt


def test_a_url_joins_an_ensemble(service, llm):
    members = [service.url, lambda trajectory: trajectory.steps[-1].answer is None]
    result = ProStep(bridge.retriever, llm=llm, verifier=members).ask(bridge.QUESTION)
    assert [step.label for step in result.steps] == ["good", "good", "bad"]
    assert service.model.asked


def test_the_client_needs_no_extra(service, server):
    code = (
        "import sys; sys.modules.update(dict.fromkeys('torch ctranslate2 fastapi starlette uvicorn ray'.split()))\n"
        "from prostep.cli import main; sys.exit(main())"
    )
    flags = "--model", "m", "--base-url", server.url, "--retriever", "tests.support.bridge:retriever"
    command = [sys.executable, "-c", code, "ask", bridge.QUESTION, *flags, "--verifier", service.url]
    assert "status: verified" in subprocess.check_output(command, text=True)


@pytest.mark.parametrize(("key", "cause"), [("guess", "401, wrong API key"), ("", "401, no API key")])
def test_a_wrong_key_is_an_error_at_once(service, llm, server, monkeypatch, key, cause):
    monkeypatch.setenv("PROSTEP_API_KEY", key)
    with pytest.raises(ModelError, match=cause):
        ProStep(bridge.retriever, llm=llm, verifier=service.url)


def test_a_wrong_url_is_an_error_at_once(service):
    with pytest.raises(ModelError, match="/v1 is not the address of a `prostep serve`: 404"):
        make_verifier(f"{service.url}/v1")
    with pytest.raises(InputError, match="URL cannot be used"):
        make_verifier("http://127.0.0.1:port")


def test_a_full_queue_is_waited_for(service, llm):
    engine = ProStep(bridge.retriever, llm=llm, verifier=service.url)
    service.post("/v1/verify", json=STEPS)  # a quick one, so that Retry-After is short
    release = held(service.model)
    with ThreadPoolExecutor() as pool:
        for _ in range(4):
            pool.submit(service.post, "/v1/verify", json=STEPS)
        until(lambda: len(service.model.asked) == 5)
        service.post("/v1/verify", json=STEPS)
        refused = metric(service, 'prostep_responses_total{status="429"}')
        result = pool.submit(engine.ask, bridge.QUESTION)
        until(lambda: metric(service, 'prostep_responses_total{status="429"}') > refused)
        release.set()
    assert result.result().status == "verified"


def test_a_service_that_goes_away_and_comes_back(server, llm, caplog):
    with serving("--model", "old", "--base-url", server.url) as service:
        engine = ProStep(bridge.retriever, llm=llm, verifier=service.url)
        server.script = lambda asked: (asked.is_judge and service.process.kill(), bridge.script(asked))[1]
        result = engine.ask(bridge.QUESTION)
    assert (result.status, result.answer) == ("unverified", bridge.ANSWER)
    assert f"could not be judged: the verifier service at {service.url} gave no verdict" in result.warnings[0]
    with pytest.raises(UnreachableError, match="did not answer"):
        make_verifier(f"{service.url}/")

    server.script = bridge.script
    with serving("--model", "new", "--base-url", server.url, "--port", service.base_url.port):
        assert engine.ask(bridge.QUESTION).steps[-1].verdict.by.startswith("new/")
        assert "now runs new/" in caplog.text
        assert make_verifier(service.url).name.startswith("new/")


class TestTheBundledVerifier:
    QUESTION = "Where was the designer of the Lantern Bridge born?"

    @pytest.fixture(scope="class")
    @staticmethod
    def url():
        with serving() as service:
            yield service.url

    def test_served_scores_match_local_ones(self, url, tmp_path):
        here, there = (ProStep(Corpus(NOTES), verifier=name).ask(self.QUESTION) for name in ("cpu", url))
        assert (there.answer, there.status, there.run["models"]) == ("Saltmere", "verified", here.run["models"])
        assert there.confidence == pytest.approx(here.confidence, abs=0.05)

        right = trajectory_to_dict(Trajectory(self.QUESTION, here.steps))
        wrong = {**right, "steps": [*right["steps"][:-1], {"answer": "Thimblewick"}]}
        rows, scores = write(tmp_path / "in.jsonl", right, wrong), []
        for name in "cpu", url:
            out = tmp_path / f"{len(scores)}.jsonl"
            assert main(["verify", str(rows), "--out", str(out), "--verifier", name]) == 0
            scores.append([item["verdict"]["score"] for row in read(out) for item in row["steps"]])
        assert scores[1] == pytest.approx(scores[0], abs=0.05)
        assert scores[1][-1] < 0.5

    def test_passages_are_screened_as_they_are_here(self, url):
        passages, start = [*Corpus(NOTES)(self.QUESTION), bridge.FOUNDER], Trajectory(self.QUESTION)
        here, there = (run_one(make_verifier(name).screen(start, self.QUESTION, passages)) for name in ("cpu", url))
        assert [item.score for item in there] == pytest.approx([item.score for item in here], abs=0.05)
        assert {item.label for item in there} == {"good", "bad"}
