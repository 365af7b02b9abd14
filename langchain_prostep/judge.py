"""`StepVerifierRunnable`."""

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
    """Judges each step of an agent's last turn, from its messages or its state. The output is `ProStepRunnable`'s."""

    model_config = WithVerifier.model_config

    on_unverified: OnUnverified = "mark"
    notices: Mapping[str, str] | None = None

    def _set_up(self) -> None:
        checked_notices(self.notices)
        super()._set_up()

    def invoke(self, input: Transcript, config: RunnableConfig | None = None, **kwargs: Any) -> Output:
        return self._call_with_config(self._run, input, config, **kwargs)

    async def ainvoke(self, input: Transcript, config: RunnableConfig | None = None, **kwargs: Any) -> Output:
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
