"""The verifier as a LlamaIndex evaluator."""

import asyncio
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from llama_index.core.base.response.schema import AsyncStreamingResponse, PydanticResponse, Response, StreamingResponse
from llama_index.core.chat_engine.types import AgentChatResponse, StreamingAgentChatResponse
from llama_index.core.evaluation import BaseEvaluator, EvaluationResult
from llama_index.core.llms import LLM
from llama_index.core.prompts.mixin import PromptDictType

from llama_index_prostep.checks import check, check_each
from llama_index_prostep.llms import verifier_for
from llama_index_prostep.retrievers import to_passage
from prostep import InputError, Passage, Result, Step, Trajectory
from prostep.engine.external import verify_trajectory
from prostep.evidence.markers import strip_markers
from prostep.models.chat.base import ChatModel
from prostep.retrieval.passages import PassageRegistry
from prostep.runtime.run import arun_one, run_one
from prostep.runtime.tasks import Task

Contexts = Sequence[str] | None


class StepVerifierEvaluator(BaseEvaluator):
    """An evaluator that passes a response if it follows from its sources and answers the query.

    It stands in for `FaithfulnessEvaluator`, and reads no reference answer. For one of prostep's own responses, every
    step is judged afresh and must pass.

    In the `EvaluationResult`, `passing` is whether every step was accepted and there is an answer. `score` is the
    confidence, kept under 0.5 for a response that fails and from 0.5 up for one that passes. `feedback` names the steps
    at fault. If no step was rejected but one could not be judged, `invalid_result` is set.

    Args:
        llm: The LLM that judges. With neither this nor `verifier`, it is `Settings.llm` if you have set one, and
            otherwise the bundled verifier judges, which needs the `local` extra.
        verifier: What judges in place of `llm`: a chat model, a function, `"cpu"`, `"cpu-large"`, the folder or
            `"hf:OWNER/NAME"` of an adapter or a grounding cross-encoder, the URL of a `prostep serve`, or a list or
            `prostep.Ensemble` of these.

    Raises:
        InputError: If a setting is invalid, or conflicts with another.
        ModelError: If a local model or an adapter cannot be loaded.

    Example:
        ```python
        from llama_index_prostep import StepVerifierEvaluator

        evaluation = StepVerifierEvaluator(llm=llm).evaluate_response(question, engine.query(question))
        print(evaluation.passing, evaluation.feedback)
        ```
    """

    def __init__(self, llm: LLM | ChatModel | None = None, *, verifier: Any = None) -> None:
        self._judge = verifier_for(llm, verifier)

    def evaluate(
        self, query: str | None = None, response: str | None = None, contexts: Contexts = None, **kwargs: Any
    ) -> EvaluationResult:
        """Judge an answer's text against its contexts.

        Args:
            query: The question. It is required.
            response: The answer's text.
            contexts: The texts that the answer should follow from.
            **kwargs: Ignored.

        Returns:
            The evaluation, as the class describes it.

        Raises:
            InputError: If an argument is missing, or has the wrong type.
        """
        return run_one(self._of_texts(query, response, contexts), threading.Lock())

    async def aevaluate(
        self, query: str | None = None, response: str | None = None, contexts: Contexts = None, **kwargs: Any
    ) -> EvaluationResult:
        """Judge an answer's text against its contexts, without blocking the event loop.

        Args:
            query: The question. It is required.
            response: The answer's text.
            contexts: The texts that the answer should follow from.
            **kwargs: Ignored.

        Returns:
            The evaluation, as the class describes it.

        Raises:
            InputError: If an argument is missing, or has the wrong type.
        """
        return await arun_one(self._of_texts(query, response, contexts), asyncio.Lock())

    def evaluate_response(self, query: str | None = None, response: Any = None, **kwargs: Any) -> EvaluationResult:
        """Judge an engine's response against its source nodes.

        Args:
            query: The question. It is required, and must be clear without the conversation.
            response: The response of a query engine or a chat engine.
            **kwargs: Ignored.

        Returns:
            The evaluation, as the class describes it.

        Raises:
            InputError: If an argument is missing, or has the wrong type.
        """
        return run_one(self._of_response(query, response), threading.Lock())

    async def aevaluate_response(
        self, query: str | None = None, response: Any = None, **kwargs: Any
    ) -> EvaluationResult:
        """Judge an engine's response against its source nodes, without blocking the event loop.

        Args:
            query: The question. It is required, and must be clear without the conversation.
            response: The response of a query engine or a chat engine.
            **kwargs: Ignored.

        Returns:
            The evaluation, as the class describes it.

        Raises:
            InputError: If an argument is missing, or has the wrong type.
        """
        whole = await response.get_response() if isinstance(response, AsyncStreamingResponse) else response
        return await arun_one(self._of_response(query, whole), asyncio.Lock())

    def _of_texts(self, query: Any, text: Any, contexts: Any) -> Task[EvaluationResult]:
        check("response", text, str, "a string")
        check("contexts", contexts, list | tuple, "a list of strings")
        check_each("contexts", contexts, str, "a string")
        return self._evaluation(query, text, [Passage(context) for context in contexts])

    def _of_response(self, query: Any, response: Any) -> Task[EvaluationResult]:
        whole = response.get_response() if isinstance(response, StreamingResponse | PydanticResponse) else response
        if isinstance(whole, AgentChatResponse | StreamingAgentChatResponse):
            whole = Response(whole.response, whole.source_nodes, getattr(whole, "metadata", None))
        check("response", whole, Response, "the response of a query engine or a chat engine")
        return self._evaluation(query, whole.response or "", list(map(to_passage, whole.source_nodes)), _steps(whole))

    def _evaluation(
        self, query: Any, text: str, passages: Sequence[Passage], steps: Sequence[Step] = ()
    ) -> Task[EvaluationResult]:
        if not isinstance(query, str) or not query.strip():
            raise InputError("a response is judged against its query: give query as a string")
        steps = [replace(step, verdict=None) for step in steps] or [
            Step(search=query, passages=PassageRegistry().add(passages), id="s1"),
            Step(answer=strip_markers(text, passages), id="s2", parent="s1"),
        ]
        result = yield from verify_trajectory(self._judge, Trajectory(query, tuple(steps)))
        feedback = " ".join(result.warnings) or "Every step was accepted."
        passing = all(step.label == "good" for step in result.steps)
        if passing and result.steps[-1].declines:
            passing, feedback = False, "The response gives no answer."
        undecided = {step.label for step in result.steps} in ({"unknown"}, {"good", "unknown"})
        return EvaluationResult(
            query=query,
            contexts=[passage.text for passage in passages],
            response=text,
            passing=None if undecided else passing,
            score=None if undecided else _score(result, passing),
            feedback=feedback,
            invalid_result=undecided,
            invalid_reason=feedback if undecided else None,
        )

    def _get_prompts(self) -> PromptDictType:
        return {}

    def _update_prompts(self, prompts_dict: PromptDictType) -> None:
        if prompts_dict:
            raise InputError(f"this evaluator has no prompt {next(iter(prompts_dict))!r} to replace")


def _score(result: Result, passing: bool) -> float:
    """Return the confidence, on the verdict's side of 0.5. An answer can be likely right yet rest on a false step."""
    if passing:
        return 1.0 if result.confidence is None else max(result.confidence, 0.5)
    scores = (step.verdict.score or 0.0 for step in result.steps if step.verdict)
    return min(result.confidence or 0.0, *scores, 0.49)


def _steps(response: Response) -> Sequence[Step]:
    """Return the steps behind one of prostep's answers, or none if a wrapping engine has rewritten its text."""
    stored = (response.metadata or {}).get("prostep")
    if not stored or (result := Result.from_dict(stored)).text != response.response:
        return ()
    return [Step(answer="", id="s1")] if result.answer is None else result.steps
