"""The verifier as middleware for a LangChain agent."""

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
"""Also in that metadata: the cost of judging the message, and the drafts that were rejected before it."""
_DRAFT: RunnableConfig = {"run_name": "draft", "tags": ["nostream"]}
"""The config of a draft. With it LangGraph streams only the message that the node returns, and no rejected one."""


class StepVerifierMiddleware(AgentMiddleware[Any, Any, Any]):
    """Agent middleware that judges each tool call before it runs, and the answer before it is given.

    A rejected step goes back to the agent's model with the reason. It is never run or streamed, and stays out of the
    agent's messages. Structured output passes unjudged. The final message's `response_metadata["prostep"]` is the whole
    `prostep.Result` as a dict.

    Args:
        llm: The chat model that judges. With neither this nor `verifier`, the bundled verifier does, which needs the
            `local` extra.
        verifier: What judges in place of `llm`: a chat model, a function, `"cpu"`, `"cpu-large"`, the folder or
            `"hf:OWNER/NAME"` of an adapter or a grounding cross-encoder, the URL of a `prostep serve`, or a list or
            `prostep.Ensemble` of these.
        retries: How many times in a row a rejected step is sent back.
        on_unverified: What a reader gets of an answer that is not verified. `"mark"` (the default) marks it, or
            withholds it if it was found wrong. `"flag"` always marks it, `"defer"` always withholds it, and `"answer"`
            gives it with no mark.
        on_rejected_call: What happens if the last try is a rejected tool call too. `"block"` (the default) ends the
            turn with a sentence that says so, and `"run"` runs the call.
        notices: Your own sentences for the cases `unverified`, `rejected`, `not_covered`, `no_answer`, `deferred` and
            `blocked`.

    Raises:
        InputError: If a setting is invalid, or conflicts with another.
        ModelError: If a local model or an adapter cannot be loaded.

    Example:
        ```python
        from langchain.agents import create_agent
        from langchain_prostep import StepVerifierMiddleware

        agent = create_agent(chat_model, tools, middleware=[StepVerifierMiddleware(llm=chat_model)])
        answer = agent.invoke({"messages": messages})["messages"][-1]
        print(answer.text, answer.response_metadata["prostep"]["status"])
        ```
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
        """Call the model until its step is not rejected, or the retries are used up. The agent calls this hook.

        Args:
            request: The agent's request to its model.
            handler: The function that calls the model. It is called once more for each retry.

        Returns:
            The last response, with its answer marked or withheld if need be; or a notice in place of a blocked call.
        """
        draft = RunnableLambda[list[Any], Response](lambda messages: handler(request.override(messages=messages)))
        rejected: list[Step] = []
        costs: list[Cost] = []
        while True:
            response = draft.invoke(_with_feedback(request.messages, rejected), _DRAFT)
            if not _is_step(request, response):
                return response
            output = self._judge.invoke([*request.messages, *response.result])
            if released := self._settle(request, response, output, rejected, costs):
                return released

    async def awrap_model_call(self, request: Request, handler: Callable[[Request], Awaitable[Response]]) -> Response:
        """Do what `wrap_model_call` does, for an agent that runs asynchronously.

        Args:
            request: The agent's request to its model.
            handler: The function that calls the model. It is called once more for each retry.

        Returns:
            The last response, with its answer marked or withheld if need be; or a notice in place of a blocked call.
        """

        async def write(messages: list[Any]) -> Response:
            return await handler(request.override(messages=messages))

        draft = RunnableLambda[list[Any], Response](write)
        rejected: list[Step] = []
        costs: list[Cost] = []
        while True:
            response = await draft.ainvoke(_with_feedback(request.messages, rejected), _DRAFT)
            if not _is_step(request, response):
                return response
            output = await self._judge.ainvoke([*request.messages, *response.result])
            if released := self._settle(request, response, output, rejected, costs):
                return released

    def _settle(
        self, request: Request, response: Response, output: Output, rejected: list[Step], costs: list[Cost]
    ) -> Response | None:
        """Return the response to let through, or None to retry. It appends to `costs`, and on a retry to `rejected`."""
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
    """A judge that reuses the verdicts on the turn's earlier steps, so that each step is paid for once."""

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
    """Return whether a response can be judged: it is one message, is not structured output, and follows a question."""
    one_message = response.structured_response is None and len(response.result) == 1
    return one_message and last_question(request.messages) is not None


def _total(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(sum, zip(*map(astuple, costs), strict=True)))


def _with_feedback(messages: Sequence[BaseMessage], rejected: Sequence[Step]) -> list[BaseMessage]:
    """Return the messages for the model's next try, which end with why its earlier tries were rejected."""
    notes = [
        f"A reviewer rejected this step of yours ({escape_tags(step.verdict.reason)}):\n{written_action(step)}"
        for step in rejected
        if step.verdict
    ]
    if not notes:
        return list(messages)
    closing = "Take a different step towards my question, in your usual form. The user has seen none of this."
    # Mistral refuses a user's message straight after a tool's, and some chat templates refuse two in a row. The draft
    # itself cannot stand between them, since its tool calls would need results.
    between = [] if isinstance(messages[-1], AIMessage) else [AIMessage("My next step is ready for review.")]
    return [*messages, *between, HumanMessage("\n\n".join([*notes, closing]))]


def _noted(message: AIMessage, notes: dict[str, Any]) -> AIMessage:
    return message.model_copy(update={"response_metadata": message.response_metadata | notes})


def _shown(message: AIMessage, result: Result) -> AIMessage:
    """Return the message as the reader may see it. An agent's citation markers stay, since its tools define them."""
    judged = result.steps[-1].answer
    if result.text == judged:
        return message
    if result.answer is not None and judged:
        return message.model_copy(update={"content": result.text.removesuffix(judged) + message.text})
    # Providers keep copies of a reply's text and calls in its other fields, and may send those back in its place.
    return AIMessage(result.text, name=message.name, usage_metadata=message.usage_metadata)
