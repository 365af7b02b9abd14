"""The service's routes."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing
from typing import Any, Self

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse, Response, StreamingResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, ProcessCollector, generate_latest
from pydantic import Field, model_validator
from starlette.exceptions import HTTPException

from prostep.engine.engine import ProStep, check_question
from prostep.errors import ProStepError, UnreachableError
from prostep.results.result import Result, step_to_dict
from prostep.runtime.meter import Meter
from prostep.runtime.run import arun_one
from prostep.runtime.tasks import OutOfBudget, T, Task
from prostep.schema.budget import Budget
from prostep.schema.options import Checking
from prostep.schema.steps import Step, Verdict
from prostep.server.admission import Gate, Queue
from prostep.storage.writing import json_line
from prostep.verifiers import remote_schema
from prostep.verifiers.base import BaseVerifier
from prostep.verifiers.calibration import confidence
from prostep.verifiers.remote_schema import Question
from prostep.version import __version__

_LINES = "application/x-ndjson"
_BUDGET = Budget(model_calls=10**6, tokens=10**10)
"""The size of the body limits the work, so only a hang needs a limit here."""
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": remote_schema.Problem, "description": meaning}
    for status, meaning in {
        401: "The key is missing or wrong",
        413: "The body is too large",
        422: "The body is malformed",
        429: "The queue is full; Retry-After says how many seconds to wait",
        502: "A model, or the retriever, failed",
    }.items()
}


class Ask(Question):
    stream: bool = Field(False, description="Send each step as soon as it is judged.")

    @model_validator(mode="after")
    def _answerable(self) -> Self:
        check_question(self.question)
        return self


class _Json(Response):
    """A JSON response that, unlike Starlette's, can carry half a surrogate pair, which text from a PDF may hold."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json_line(content)


def make_app(judges: Mapping[Checking, BaseVerifier], engine: ProStep | None, *, key: str, max_queue: int) -> FastAPI:
    """Return the service's app.

    `judges` holds the same verifier at each `checking` setting. With an engine, the app also answers questions.
    """
    metrics = CollectorRegistry()
    ProcessCollector(registry=metrics)
    queue = Queue(max_queue, metrics)
    app = FastAPI(title="prostep", version=__version__, redoc_url=None)
    app.add_middleware(Gate, key=key, queue=queue, metrics=metrics)  # an older Starlette passes `app` by name
    for kind in (HTTPException, RequestValidationError, ProStepError):
        app.add_exception_handler(kind, _problem)

    guarded = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))], responses=_PROBLEMS)  # for the docs
    _add_verifying(guarded, judges, metrics)
    if engine:
        _add_answering(guarded, engine, metrics)

    @guarded.get("/metrics", response_class=PlainTextResponse)
    async def prometheus_metrics() -> Response:
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_LATEST)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """The process is alive."""
        return {"status": "ok"}

    @app.get("/ready", responses={503: {"model": remote_schema.Problem}})
    async def ready() -> dict[str, str]:
        """The models are loaded, and the queue has room."""
        if queue.full:
            raise HTTPException(503, "the queue is full")
        return {"status": "ok"}

    app.include_router(guarded)
    return app


def _add_verifying(router: APIRouter, judges: Mapping[Checking, BaseVerifier], metrics: CollectorRegistry) -> None:
    verifier = judges["every"]
    labels = Counter("prostep_verdicts", "Verdicts given", ["label"], registry=metrics)

    def reply(kind: type[remote_schema.Verdicts], verdicts: Sequence[Verdict], meter: Meter, **more: Any) -> Response:
        for verdict in verdicts:
            labels.labels(verdict.label).inc()
        return _Json(kind(verifier=verifier.name, verdicts=list(verdicts), cost=meter.cost, **more).model_dump())

    @router.get("/v1/verifier")
    async def describe() -> remote_schema.Description:
        return remote_schema.Description(
            verifier=verifier.name,
            prompt_hash=verifier.prompt_hash,
            calibration=verifier.calibration,
            gives_evidence=verifier.gives_evidence,
        )

    @router.post("/v1/verify", response_model=remote_schema.Scored)
    async def verify_every_step(body: remote_schema.Steps) -> Response:
        """One verdict for each step, in order."""
        steps, meter = await _run(judges[body.checking].verify_all(body.trajectory()))
        score = confidence(steps, verifier.calibration) if steps and steps[-1].answer is not None else 0.0
        return reply(remote_schema.Scored, [step.verdict for step in steps if step.verdict], meter, score=score)

    @router.post("/v1/verify/last", response_model=remote_schema.Verdicts)
    async def verify_the_last_step(body: remote_schema.LastStep) -> Response:
        """One verdict, for an agent that is still at work."""
        verdict, meter = await _run(judges[body.checking].verify(body.trajectory()))
        return reply(remote_schema.Verdicts, [verdict], meter)

    @router.post("/v1/screen", response_model=remote_schema.Verdicts)
    async def screen_documents(body: remote_schema.Screening) -> Response:
        """For each document, whether it helps, as a result of searching for the query after these steps."""
        passages = remote_schema.passages(body.documents, len(body.steps) + 1)
        verdicts, meter = await _run(judges[body.checking].screen(body.trajectory(), body.query, passages))
        return reply(remote_schema.Verdicts, verdicts, meter)


def _add_answering(router: APIRouter, engine: ProStep, metrics: CollectorRegistry) -> None:
    statuses = Counter("prostep_answers", "Questions answered", ["status"], registry=metrics)

    def written(result: Result) -> dict[str, Any]:
        statuses.labels(result.status).inc()
        return result.to_dict()

    def line(item: Step | Result) -> bytes:
        return json_line({"step": step_to_dict(item)} if isinstance(item, Step) else {"result": written(item)})

    @router.post("/v1/ask", responses={200: {"content": {_LINES: {}}}})
    async def ask(body: Ask) -> Response:
        """The result. With `stream`, JSON lines: `{"step": …}` for each, then `{"result": …}` or `{"error": …}`."""
        if not body.stream:
            return _Json(written(await engine.aask(body.question, history=body.history)))
        items = engine.astream(body.question, history=body.history)
        first = await anext(items)  # while a refusal can still have a status of its own

        async def lines() -> AsyncIterator[bytes]:
            async with aclosing(items):
                yield line(first)
                try:
                    async for item in items:
                        yield line(item)
                except ProStepError as error:
                    yield json_line({"error": str(error)})

        return StreamingResponse(lines(), media_type=_LINES)


async def _run(task: Task[T]) -> tuple[T, Meter]:
    meter = Meter(_BUDGET)
    meter.release_reserve()
    try:
        return await arun_one(meter.charge(task, "verifier_calls")), meter
    except OutOfBudget:
        raise UnreachableError(f"the verifier did not finish within {_BUDGET.seconds:.0f} seconds") from None


async def _problem(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return _Json({"error": _malformed(error)}, 422)
    if not isinstance(error, HTTPException):
        return _Json({"error": str(error)}, 502)
    if error.status_code == 400:  # FastAPI's for what its JSON parser raises that is not a syntax error
        return _Json({"error": "the body is not UTF-8, is nested too deeply, or has a number that is too long"}, 422)
    return _Json({"error": f"{request.method} {request.url.path}: {error.detail}"}, error.status_code, error.headers)


def _malformed(error: RequestValidationError) -> str:
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        return f"the body is not valid JSON ({first['ctx']['error']}: character {first['loc'][-1]})"
    if not isinstance(error.body, dict):
        return "the body must be a JSON object, sent with 'Content-Type: application/json'"
    return "; ".join(
        f"{'.'.join(map(str, item['loc'])):.100}: {item['msg'].removeprefix('Value error, ')}"
        for item in error.errors()[:5]
    )
