"""`StepVerifierMiddleware`."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import asdict, astuple, replace
from typing import Any, Literal, get_args

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig, RunnableLambda

from langchain_prostep.judge import StepVerifierRunnable
from langchain_prostep.runnable import Output
from langchain_prostep.transcripts import last_question, read_transcript
from prostep import InputError, Result, Step, Trajectory
from prostep.engine.engine import check_choice
from prostep.evidence.prompt_text import escape_tags, written_action
from prostep.results.result import NOTICES, verdict_from_dict
from prostep.schema.budget import Cost
from prostep.schema.options import OnUnverified

Request = ModelRequest[Any]
Response = ModelResponse[Any]
OnRejectedCall = Literal["block", "run"]

_STEPS = "prostep_steps"
"""In the metadata of a message that calls tools: the turn's steps so far, with their verdicts."""
_COST = "prostep_cost"
"""Beside them: what judging that message cost, with the drafts that were sent back before it."""
_DRAFT: RunnableConfig = {"run_name": "draft", "tags": ["nostream"]}
"""LangGraph then streams the message that the node returns, and none of those that were sent back."""


class StepVerifierMiddleware(AgentMiddleware[Any, Any, Any]):
    """Sends an agent's rejected tool call or answer back to its model, with the reason, up to `retries` times.

    A step that was sent back is never run or streamed. If the last try is a rejected call too, the turn ends with a
    sentence that says so, unless `on_rejected_call` is `run`.
    The answer's `response_metadata["prostep"]` is the result.
    """

    def __init__(
        self,
        llm: Any = None,
        *,
        verifier: Any = None,
        retries: int = 2,
        on_unverified: OnUnverified = "mark",
        on_rejected_call: OnRejectedCall = "block",
        notices: Mapping[str, str] | None = None,
    ) -> None:
        if isinstance(retries, bool) or not isinstance(retries, int) or retries < 0:
            raise InputError(f"retries must be a whole number from 0 up, not {retries!r}")
        check_choice("on_rejected_call", on_rejected_call, get_args(OnRejectedCall))
        self._judge = _TurnVerifier(
            llm=llm, verifier=verifier, on_unverified=on_unverified, notices=notices, name="StepVerifierRunnable"
        )
        self._retries, self._blocks = retries, on_rejected_call == "block"
        self._blocked = (notices or {}).get("blocked", NOTICES["blocked"])

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        draft = RunnableLambda[list[Any], Response](lambda messages: handler(request.override(messages=messages)))
        rejected: list[Step] = []
        costs: list[Cost] = []
        while True:
            response = draft.invoke([*request.messages, *_feedback(rejected)], _DRAFT)
            if not _is_step(request, response):
                return response
            output = self._judge.invoke([*request.messages, *response.result])
            if released := self._settle(request, response, output, rejected, costs):
                return released

    async def awrap_model_call(self, request: Request, handler: Callable[[Request], Awaitable[Response]]) -> Response:
        async def write(messages: list[Any]) -> Response:
            return await handler(request.override(messages=messages))

        draft = RunnableLambda[list[Any], Response](write)
        rejected: list[Step] = []
        costs: list[Cost] = []
        while True:
            response = await draft.ainvoke([*request.messages, *_feedback(rejected)], _DRAFT)
            if not _is_step(request, response):
                return response
            output = await self._judge.ainvoke([*request.messages, *response.result])
            if released := self._settle(request, response, output, rejected, costs):
                return released

    def _settle(
        self, request: Request, response: Response, output: Output, rejected: list[Step], costs: list[Cost]
    ) -> Response | None:
        """The response to let through; or None, with its rejected step added to `rejected`. `costs` grows too."""
        (message,) = response.result
        assert isinstance(message, AIMessage)
        result = Result.from_dict(output["prostep"])
        costs.append(result.cost)
        fault = next((step for step in result.steps[-(len(message.tool_calls) or 1) :] if step.label == "bad"), None)
        if fault and len(rejected) < self._retries:
            rejected.append(replace(fault, id=f"{fault.id}.{len(rejected) + 1}"))
            return None
        if message.tool_calls and not (fault and self._blocks):
            notes = {_STEPS: output["prostep"]["steps"], _COST: asdict(_total(costs))}
            return replace(response, result=[_noted(message, notes)])
        if message.tool_calls:
            result = replace(result, stop_reason="blocked", notice=self._blocked)
        turn = request.messages[last_question(request.messages) :]
        earlier = (Cost(**item.response_metadata.get(_COST, {})) for item in turn)
        result = replace(result, tree=tuple(rejected), cost=_total([*earlier, *costs]))
        return replace(response, result=[_noted(_shown(message, result), {"prostep": result.to_dict()})])


class _TurnVerifier(StepVerifierRunnable):
    """It keeps the verdicts that the turn's earlier steps were given, so that each step is paid for once."""

    def _trajectory(self, messages: Sequence[BaseMessage]) -> Trajectory:
        trajectory = read_transcript(messages)
        verdicts = {
            (step["id"], step["thought"], step.get("source"), step.get("search")): verdict_from_dict(step["verdict"])
            for message in messages[last_question(messages) :]
            for step in message.response_metadata.get(_STEPS, ())
            if step["verdict"]["label"] != "unknown"  # what it went on to find may settle that
        }
        steps = (
            replace(step, verdict=verdicts.get((step.id, step.thought, step.source, step.search), step.verdict))
            for step in trajectory.steps
        )
        return replace(trajectory, steps=tuple(steps))


def _is_step(request: Request, response: Response) -> bool:
    """Structured output is not one, and nothing is without a question."""
    one_message = response.structured_response is None and len(response.result) == 1
    return one_message and last_question(request.messages) is not None


def _total(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(sum, zip(*map(astuple, costs), strict=True)))


def _feedback(rejected: Sequence[Step]) -> list[HumanMessage]:
    notes = [
        f"A reviewer rejected this step of yours ({escape_tags(step.verdict.reason)}):\n{written_action(step)}"
        for step in rejected
        if step.verdict
    ]
    closing = "Take a different step towards my question, in your usual form. The user has seen none of this."
    return [HumanMessage("\n\n".join([*notes, closing]))] if notes else []


def _noted(message: AIMessage, notes: dict[str, Any]) -> AIMessage:
    return message.model_copy(update={"response_metadata": message.response_metadata | notes})


def _shown(message: AIMessage, result: Result) -> AIMessage:
    """The message as the reader may see it. An agent's own markers stay, since they are its tools' numbers."""
    judged = result.steps[-1].answer
    if result.text == judged:
        return message
    if result.answer is not None and judged:
        return message.model_copy(update={"content": result.text.removesuffix(judged) + message.text})
    # Providers keep copies of a reply's text and calls in its other fields, and may send those back in its place.
    return AIMessage(result.text, name=message.name, usage_metadata=message.usage_metadata)
