"""The `one_shot` baseline of the CPU profile: the base model, with no adapter and no reranker."""

from prostep.evidence.reader import reading_prompt
from prostep.models.local.workers import T5, Generate
from prostep.policies.base import BasePolicy
from prostep.runtime.tasks import Task, call
from prostep.schema.steps import Step
from prostep.search.requests import Propose
from prostep.text.transliteration import respell

_CHARACTERS = 600  # a passage; three of them and the question then fit the model's 512 tokens


class OneShotPolicy(BasePolicy):
    def __init__(self, model: T5) -> None:
        self._model = model
        self.name = model.name

    def propose(self, request: Propose) -> Task[Step | None]:
        question, passages = request.trajectory.question, request.trajectory.passages
        reply = yield from call(self._model, Generate(reading_prompt(question, passages, _CHARACTERS)))
        source = " ".join([*(passage.whole for passage in passages), question])
        return Step(answer=respell(reply.text, source)) if reply.text and not reply.cut_off else None
