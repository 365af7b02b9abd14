import json
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from prostep.cli import main
from tests.support import bridge
from tests.support.server import Reply
from tests.support.service import KEY, metric, serving, until

SEARCH = {"search": bridge.QUESTION, "documents": [{"text": bridge.FOUNDER.text}]}
STEPS = {"question": bridge.QUESTION, "steps": [SEARCH, {"thought": bridge.FOUNDER.text, "answer": bridge.ANSWER}]}
JSON = {"Content-Type": "application/json"}


def held(model, only=lambda asked: True):
    """Makes the model's replies wait for the event."""
    release = threading.Event()
    model.script = lambda asked: (only(asked) and release.wait(60), bridge.script(asked))[1]
    return release


def test_each_step_gets_a_verdict_that_names_its_verifier(service):
    reply = service.post("/v1/verify", json=STEPS).json()
    assert " ".join(reply) == "format verifier verdicts cost score"
    assert reply["verifier"] == service.get("/v1/verifier").json()["verifier"]
    assert [(item["label"], item["by"]) for item in reply["verdicts"]] == [
        ("good", "rules/1"),
        ("good", reply["verifier"]),
    ]
    assert (reply["score"], reply["verdicts"][1]["evidence"][0]["passage_id"]) == (1, "1.1")
    assert metric(service, 'prostep_verdicts_total{label="good"}') >= 2


def test_the_routes_and_their_fields_are_pinned(service):
    """No field names a file or a model, and one that is not listed is refused."""
    api = httpx2.get(f"{service.url}/openapi.json").json()
    assert " ".join(sorted(api["paths"])) == (
        "/health /metrics /ready /v1/ask /v1/screen /v1/verifier /v1/verify /v1/verify/last"
    )
    closed = (item for item in api["components"]["schemas"].values() if item.get("additionalProperties") is False)
    assert {item["title"]: " ".join(item["properties"]) for item in closed} == {
        "AgentStep": "thought search answer kind documents source pending",
        "Ask": "question history stream",
        "Document": "text title id",
        "LastStep": "question history steps checking",
        "Screening": "question history steps checking query documents",
        "Steps": "question history steps checking",
    }


def test_a_question_is_answered_with_its_history(service):
    result = service.post("/v1/ask", json={"question": bridge.QUESTION, "history": [["user", "On bridges."]]}).json()
    assert (result["answer"], result["status"]) == (bridge.ANSWER, "verified")
    assert "On bridges." in str(service.model.asked[0])


def test_steps_are_streamed_before_there_is_an_answer(service):
    release = held(service.model, lambda asked: asked.is_judge and "<answer>" in asked.prompt)
    with service.stream("POST", "/v1/ask", json={"question": bridge.QUESTION, "stream": True}) as response:
        lines = map(json.loads, response.iter_lines())
        assert next(lines)["step"]["search"] == bridge.QUESTION
        release.set()
        step = next(lines)["step"]
        assert (step["search"], step["verdict"]["label"]) == ("Ida Varnek birthplace", "good")
        assert [*lines][-1]["result"]["answer"] == bridge.ANSWER


def test_a_retriever_that_returns_no_passages_is_not_the_callers_fault(server):
    with serving("--model", "m", "--base-url", server.url, "--retriever", "builtins:len") as service:
        response = service.post("/v1/ask", json={"question": bridge.QUESTION})
    assert (response.status_code, "a retriever must return a list" in response.json()["error"]) == (502, True)


def test_a_model_that_fails_is_named_in_a_reply_and_in_a_stream(service):
    service.model.script = lambda asked: Reply("no", status=401)
    plain, streamed = (service.post("/v1/ask", json={"question": "Who?", "stream": flag}) for flag in (False, True))
    assert plain.status_code == 502
    assert "judge refused the API key" in plain.json()["error"]
    assert json.loads(streamed.text.splitlines()[-1]) == plain.json()


@pytest.mark.parametrize("route", ["POST /v1/verify", "POST /v1/ask", "GET /v1/verifier", "GET /metrics"])
@pytest.mark.parametrize(
    ("header", "cause"), [(None, "no API key"), (b"Bearer \xe9", "wrong API key"), (KEY, "no API")]
)
def test_a_missing_or_wrong_key_gets_401(service, route, header, cause):
    method, path = route.split()
    response = httpx2.request(method, service.url + path, headers={"Authorization": header} if header else {})
    assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert cause in response.json()["error"]


@pytest.mark.parametrize("path", ["/health", "/ready", "/docs"])
def test_probes_and_docs_need_no_key(service, path):
    assert httpx2.get(service.url + path).status_code == 200


@pytest.mark.parametrize("chunked", [False, True])
def test_an_oversized_body_gets_413(service, chunked):
    body = json.dumps({**STEPS, "question": "x" * 2**22}).encode()
    response = service.post("/v1/verify", content=iter([body]) if chunked else body, headers=JSON)
    assert (response.status_code, response.json()) == (413, {"error": "the body is larger than the limit of 4 MB"})


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("verify", b"", "must be a JSON object"),
        ("verify", b"[]", "must be a JSON object"),
        ("verify", b'{"question": ', "not valid JSON"),
        ("verify", b'{"question": "\xff"}', "not UTF-8"),
        pytest.param("verify", b"[" * 10**5, "nested too deeply", id="deep"),
        ("verify", b'{"question": NaN, "steps": []}', "question: Input should be a valid string"),
        ("verify", {"question": "Who?"}, "steps: Field required"),
        ("verify", {**STEPS, "steps": [{"think": "Hm."}]}, "steps.0.think: Extra inputs"),
        ("verify", {**STEPS, "steps": [{**SEARCH, "answer": "Ida"}]}, "a step has one action"),
        ("verify", {**STEPS, "steps": [{**SEARCH, "pending": True}]}, "a pending step has a search and no documents"),
        ("verify", {**STEPS, "steps": [{}] * 257}, "at most 256 items"),
        ("verify", {**STEPS, "steps": [{"thought": "So. " * 30_000}]}, "the limit is 100000"),
        ("verify", {**STEPS, "verifier": "hf:someone/else"}, "verifier: Extra inputs"),
        ("verify/last", {**STEPS, "steps": []}, "at least 1 item"),
        ("ask", {"question": "Who?", "corpus": "notes"}, "corpus: Extra inputs"),
        ("ask", {"question": " ", "stream": True}, "the question is empty"),
    ],
)
def test_a_malformed_body_gets_422(service, path, body, cause):
    response = service.post(f"/v1/{path}", content=body if isinstance(body, bytes) else json.dumps(body), headers=JSON)
    assert response.status_code == 422
    assert cause in response.json()["error"]
    assert not service.model.asked


def test_half_a_surrogate_pair_is_text_like_any_other(service):
    body = json.dumps(STEPS).replace("1902", "1902\\ud83d")
    assert (
        "\ud83d" in service.post("/v1/verify", content=body, headers=JSON).json()["verdicts"][1]["evidence"][0]["quote"]
    )


def test_schemathesis_finds_no_server_error(service, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance,ignored_auth"
    flags = "--checks", checks, "--max-examples", "15", "--seed", "0", "--phases", "fuzzing"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json", *flags]
    done = subprocess.run(
        [*command, "-H", f"Authorization: Bearer {KEY}"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    assert "Tested: 8" in done.stdout


def test_past_the_queues_limit_a_request_gets_429_and_the_rest_are_answered(service):
    release = held(service.model)
    with ThreadPoolExecutor(40) as pool:
        sent = [pool.submit(service.post, "/v1/verify", json=STEPS) for _ in range(40)]
        until(lambda: sum(future.done() for future in sent) == 36)
        assert [service.get(path).status_code for path in ("/health", "/ready")] == [200, 503]
        release.set()
    responses = sorted((future.result() for future in sent), key=lambda response: response.status_code)
    assert [response.json()["score"] for response in responses[:4]] == [1] * 4
    assert all(item.status_code == 429 and int(item.headers["Retry-After"]) > 0 for item in responses[4:])


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_gives_up_its_place(service, stream):
    release = held(service.model)
    with pytest.raises(httpx2.ReadTimeout):
        service.post("/v1/ask", json={"question": bridge.QUESTION, "stream": stream}, timeout=0.5)
    until(lambda: metric(service, "prostep_requests_in_hand") == 0)
    release.set()


def test_sigterm_lets_the_requests_in_hand_finish(server):
    release = held(server)
    with serving("--model", "judge", "--base-url", server.url, key="") as service, ThreadPoolExecutor() as pool:
        assert service.get("/v1/verifier", headers={"Host": "notes.example"}).status_code == 403
        assert service.post("/v1/ask", json={"question": "Who?"}).status_code == 404
        sent = [pool.submit(service.post, "/v1/verify", json=STEPS) for _ in range(3)]
        until(lambda: len(server.asked) == 3)
        service.process.send_signal(signal.SIGTERM)

        def closed():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", service.base_url.port)) != 0

        until(closed)
        release.set()
        assert [future.result().json()["score"] for future in sent] == [1] * 3
        assert (service.process.wait(), service.process.stderr.read()) == (0, "")


class TestListening:
    @pytest.fixture(autouse=True)
    def _nothing_is_bound(self, monkeypatch):
        def refuse(address, **_):
            raise OSError(f"would bind {address[0]}")

        monkeypatch.setattr(socket, "create_server", refuse)

    @pytest.mark.parametrize(
        ("flags", "key", "cause"),
        [
            ([], "", "would bind 127.0.0.1"),
            (["--host", "localhost"], "", "would bind 127.0.0.1"),
            (["--host", "0.0.0.0"], KEY, "would bind 0.0.0.0"),
            (["--host", "0.0.0.0"], " ", "without a key: set PROSTEP_API_KEY"),
            (["--host", "::"], "", "without a key"),
            (["--host", "0"], "", "without a key"),
            ([], "two\nlines", "must be printable ASCII"),
            (["--min-confidence", "0.9"], "", "--min-confidence shapes answers"),
        ],
    )
    def test_beyond_loopback_it_needs_a_key(self, monkeypatch, capsys, flags, key, cause):
        monkeypatch.setenv("PROSTEP_API_KEY", key)
        assert main(["serve", *flags]) == 1
        assert cause in capsys.readouterr().err
