"""The client for a verifier that runs in a `prostep serve` elsewhere."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeVar

import httpx2
from pydantic import BaseModel, ValidationError

from prostep.errors import InputError, ModelError, UnreachableError
from prostep.evidence.answer_kinds import with_kind
from prostep.formats.trajectories import trajectory_to_dict
from prostep.models.chat.openai_chat import TIMEOUT
from prostep.models.chat.retry import PAUSE, may_pass, pause_after
from prostep.runtime.tasks import CallFailed, OutOfBudget, OutOfRetries, Service, Task, Usage, call, off_loop
from prostep.schema.options import Checking
from prostep.schema.steps import Passage, PlannedSearch, Step, Trajectory, Verdict
from prostep.storage.writing import json_line
from prostep.text.redaction import redact
from prostep.verifiers import remote_schema
from prostep.verifiers.base import BaseVerifier
from prostep.verifiers.rules import by_rule

M = TypeVar("M", bound=BaseModel)

_LOG = logging.getLogger("prostep")
_IN_FLIGHT = 16
"""The most requests at once: a quarter of the service's default queue, so that one batch job cannot fill it."""
_TRIES = 3
_CONNECT_SECONDS = 5
_WHOLE, _WHOLE_SECONDS = "v1/verify", 300
"""A batch job's trajectories share a CPU's batches, so each takes as long as all those in flight."""


@dataclass(frozen=True)
class _Reply(Usage):
    verdicts: list[Verdict]


class RemoteVerifier(BaseVerifier):
    """Sends steps to a `prostep serve` for their verdicts. It takes its name and calibration from that service."""

    def __init__(self, url: str, checking: Checking = "every") -> None:
        self._connection, self._checking = _connect(url, remote_schema.api_key()), checking
        about = self._connection.description
        self.name, self.prompt_hash, self.calibration = about.verifier, about.prompt_hash, about.calibration
        self.gives_evidence = about.gives_evidence

    def judge(self, trajectory: Trajectory) -> Task[Verdict]:
        (verdict,) = yield from self._ask("v1/verify/last", trajectory, 1)
        return verdict

    def verify_all(self, trajectory: Trajectory) -> Task[list[Step]]:
        """Return the steps with their verdicts, from one request, so that the passages are sent and read once."""
        trajectory = with_kind(trajectory)
        verdicts = yield from self._ask(_WHOLE, trajectory, len(trajectory.steps))
        return [
            replace(step, verdict=by_rule(trajectory.first(count)) or verdict)
            for count, (step, verdict) in enumerate(zip(trajectory.steps, verdicts, strict=True), 1)
        ]

    def screen(self, trajectory: Trajectory, query: str, passages: Sequence[Passage]) -> Task[list[Verdict]]:
        documents = [{"id": item.id, "title": item.title, "text": item.text} for item in passages]
        return self._ask("v1/screen", trajectory, len(passages), query=query, documents=documents)

    def _ask(self, path: str, trajectory: Trajectory, count: int, **more: Any) -> Task[list[Verdict]]:
        """Return the service's verdicts, or `count` unknown ones that say why there are none."""
        body = {**_written(trajectory), "checking": self._checking, **more}
        failure: Exception | None = None
        for tries in range(_TRIES):
            try:
                if failure:
                    yield from call(PAUSE, pause_after(failure, tries), retry=True)
                reply: _Reply = yield from call(self._connection, (path, body))
                return reply.verdicts
            except (OutOfBudget, OutOfRetries):
                if not failure:
                    raise
                break
            except (httpx2.HTTPError, CallFailed) as error:
                failure = error
                if not may_pass(error):
                    break
        reason = f"the verifier service at {self._connection.name} gave no verdict: {_cause(failure)}"
        return [Verdict("unknown", reason=reason, by=self.name, retryable=True)] * count


class _Connection(Service):
    def __init__(self, url: str, key: str) -> None:
        super().__init__(_IN_FLIGHT)
        try:
            self._client = httpx2.Client(
                base_url=url,
                headers={"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {}),
                timeout=httpx2.Timeout(TIMEOUT, connect=_CONNECT_SECONDS),
            )
        except httpx2.InvalidURL as error:
            raise InputError(f"the verifier's URL cannot be used: {error}") from error
        self.name = str(self._client.base_url.copy_with(username=None, password=None, query=None)).rstrip("/")
        try:
            self.description = self._read(remote_schema.Description, self._client.get("v1/verifier"))
        except (httpx2.HTTPError, CallFailed) as error:
            if may_pass(error):
                raise UnreachableError(f"the verifier service at {self.name} did not answer: {_cause(error)}") from None
            raise ModelError(f"{self.name} is not the address of a `prostep serve`: {_cause(error)}") from None
        self._serving = self.description.verifier

    def call(self, request: tuple[str, dict[str, Any]], context: Any) -> _Reply:
        path, body = request
        timeout = httpx2.Timeout(_WHOLE_SECONDS if path == _WHOLE else TIMEOUT, connect=_CONNECT_SECONDS)
        reply = self._read(remote_schema.Verdicts, self._client.post(path, content=json_line(body), timeout=timeout))
        if reply.verifier != self._serving:
            self._serving = reply.verifier
            _connect.cache_clear()
            _LOG.warning("%s now runs %s; build the engine again to use its calibration.", self.name, reply.verifier)
        return _Reply(reply.verdicts, input_tokens=reply.cost.input_tokens, output_tokens=reply.cost.output_tokens)

    async def acall(self, request: tuple[str, dict[str, Any]], context: Any) -> _Reply:
        return await off_loop(self.call, request, context)

    def _read(self, kind: type[M], response: httpx2.Response) -> M:
        if response.status_code in (401, 403):
            raise ModelError(f"the verifier service at {self.name} refused the call: {_message(response)}")
        response.raise_for_status()
        try:
            return kind.model_validate(response.json())
        except ValueError:
            raise CallFailed("its reply is not one that this release can read") from None


_connect = cache(_Connection)
"""An application that builds an engine for each request shares one connection, and asks for the version once."""


def _written(trajectory: Trajectory) -> dict[str, Any]:
    """Return a trajectory as a request's body, with everything that a local verifier would read."""
    row = trajectory_to_dict(trajectory)
    for item, step in zip(row["steps"], trajectory.steps, strict=True):
        item["pending"] = isinstance(step, PlannedSearch)
    return {**row, "history": trajectory.history}


def _cause(error: Exception | None) -> str:
    if isinstance(error, httpx2.HTTPStatusError):
        return _message(error.response)
    return redact(str(error)) or type(error).__name__


def _message(response: httpx2.Response) -> str:
    try:
        return f"{response.status_code}, {remote_schema.Problem.model_validate_json(response.content).error:.300}"
    except ValidationError:
        return f"{response.status_code}, {response.reason_phrase}"
