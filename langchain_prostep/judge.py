"""The verifier as a Runnable that judges an agent's messages."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.messages.utils import MessageLikeRepresentation
from langchain_core.runnables import RunnableConfig, RunnableSerializable

from langchain_prostep.inputs import read_messages
from langchain_prostep.roles import WithVerifier
from langchain_prostep.runnable import Output, to_output
from langchain_prostep.transcripts import read_transcript
from prostep import InputError, Result, Trajectory
from prostep.engine.abstention import checked_notices
from prostep.engine.external import verify_trajectory
from prostep.runtime.run import arun_one, run_one
from prostep.runtime.tasks import Task
from prostep.schema.options import OnUnverified

Transcript = Sequence[MessageLikeRepresentation] | Mapping[str, Any]


class StepVerifierRunnable(WithVerifier, RunnableSerializable[Transcript, Output]):
    """A Runnable that judges each step of an agent's last turn.

    The turn begins at the last human message. Each tool call is read as a search, the tool's result as its passages,
    and a last AI message that calls no tool as the answer. Tool results of earlier turns count as evidence too.

    Args:
        llm: The chat model that judges. With neither this nor `verifier`, the bundled verifier does, which needs the
            `local` extra.
        verifier: What judges in place of `llm`: a chat model, a function, `"cpu"`, `"cpu-large"`, the folder or
            `"hf:OWNER/NAME"` of an adapter or a grounding cross-encoder, the URL of a `prostep serve`, or a list or
            `prostep.Ensemble` of these.
        on_unverified: What a reader gets of an answer that is not verified. `"mark"` (the default) marks it, or
            withholds it if it was found wrong. `"flag"` always marks it, `"defer"` always withholds it, and `"answer"`
            gives it with no mark.
        notices: Your own sentences for the cases `unverified`, `rejected`, `not_covered`, `no_answer` and `deferred`.

    Raises:
        ValidationError: From pydantic, if a keyword is unknown or has the wrong type.
        InputError: If a setting is invalid, or conflicts with another.
        ModelError: If a local model or an adapter cannot be loaded.

    Example:
        ```python
        from langchain_prostep import StepVerifierRunnable

        output = StepVerifierRunnable(llm=chat_model).invoke(agent.invoke({"messages": messages}))
        print(output["answer"], output["prostep"]["status"], output["prostep"]["warnings"])
        ```
    """

    model_config = WithVerifier.model_config

    on_unverified: OnUnverified = "mark"
    notices: Mapping[str, str] | None = None

    def _set_up(self) -> None:
        checked_notices(self.notices)
        super()._set_up()

    def invoke(self, input: Transcript, config: RunnableConfig | None = None, **kwargs: Any) -> Output:
        """Judge an agent's last turn.

        Args:
            input: A list of messages, or an agent's state with the key `messages`.
            config: It reaches every call to the verifier.
            **kwargs: Part of the Runnable interface. This Runnable takes no further keyword.

        Returns:
            A dict of `input`, `answer`, `context` and `prostep`, as `ProStepRunnable` gives.

        Raises:
            InputError: If no AI message follows a human one, or the turn has more than 256 steps.
        """
        return self._call_with_config(self._run, input, config, **kwargs)

    async def ainvoke(self, input: Transcript, config: RunnableConfig | None = None, **kwargs: Any) -> Output:
        """Judge an agent's last turn, without blocking the event loop.

        Args:
            input: A list of messages, or an agent's state with the key `messages`.
            config: It reaches every call to the verifier.
            **kwargs: Part of the Runnable interface. This Runnable takes no further keyword.

        Returns:
            A dict of `input`, `answer`, `context` and `prostep`, as `ProStepRunnable` gives.

        Raises:
            InputError: If no AI message follows a human one, or the turn has more than 256 steps.
        """
        return await self._acall_with_config(self._arun, input, config, **kwargs)

    def _run(self, input: Transcript, run_manager: object, config: RunnableConfig) -> Output:
        return to_output(run_one(self._task(input), config))

    async def _arun(self, input: Transcript, run_manager: object, config: RunnableConfig) -> Output:
        return to_output(await arun_one(self._task(input), config))

    def _task(self, input: Transcript) -> Task[Result]:
        if isinstance(input, Mapping) and "messages" not in input:
            raise InputError(f"the input needs the key 'messages', and has {', '.join(map(repr, input)) or 'none'}")
        messages = read_messages(input["messages"] if isinstance(input, Mapping) else input, "the input")
        return (yield from verify_trajectory(self._judge, self._trajectory(messages), self.on_unverified, self.notices))

    def _trajectory(self, messages: Sequence[BaseMessage]) -> Trajectory:
        return read_transcript(messages)
