"""The engine for structured answers: it puts the judged answer into a schema, and then judges each field."""

from dataclasses import replace
from typing import Any

from prostep.engine.engine import ProStep, Retrievers
from prostep.engine.question_run import QuestionRun
from prostep.errors import InputError
from prostep.evidence.fields import as_answer, fields_in
from prostep.models.chat.base import ChatModel
from prostep.models.chat.retry import PromptError
from prostep.policies.extraction import NotGiven, details_wanted, extract
from prostep.results.result import Result
from prostep.results.structured import StructuredAnswer
from prostep.runtime.drivers import Job
from prostep.runtime.meter import Meter
from prostep.runtime.tasks import CallFailed, OutOfBudget, Task, gather
from prostep.schema.output import OutputSchema, field_name
from prostep.schema.steps import Trajectory, Verdict
from prostep.verifiers.rules import RULES

_NO_ANSWER = StructuredAnswer(reason="there is no answer to build a value from")
_NOT_GIVEN = Verdict("bad", 0.0, {"grounding": 0.0}, "No value was found for it.", by=RULES, doubted=True)


class StructuredProStep(ProStep):
    """A `ProStep` whose every result has a `structured` answer.

    Such a result is `verified` only if the answer is, and every field of its value was accepted too. A value has no
    room for a mark, so any other is withheld, unless the application has asked for best guesses or for no verifier.
    """

    def __init__(
        self, retriever: Retrievers | None, *, schema: OutputSchema, instructions: str = "", **settings: Any
    ) -> None:
        model = settings.get("llm") or settings.get("policy")
        if not isinstance(model, ChatModel):
            raise InputError("structured answers need an llm to fill in the fields; the CPU profile writes only text")
        if isinstance(instructions, str):  # any other is refused below
            instructions = f"{instructions}\n\n{details_wanted(schema)}".lstrip()
        super().__init__(retriever, instructions=instructions, **settings)
        self._model, self._schema = model, schema
        self._gives_guesses = self._abstention.on_unverified == "answer" or not self._abstention.judged
        if self._config.settings.checking == "answer" and not self._gives_guesses:
            raise InputError("checking='answer' verifies nothing, so every structured answer would be withheld")

    def _begin(self, *args: Any, **keywords: Any) -> tuple[QuestionRun, Job]:
        run, job = super()._begin(*args, **keywords)
        return run, replace(job, task=self._with_value(job.task, run))

    def _row(self, question: str, job: Job) -> Result:
        result = super()._row(question, job)
        return replace(result, structured=result.structured or _NO_ANSWER)

    def _with_value(self, answering: Task[Result], run: QuestionRun) -> Task[Result]:
        result = yield from answering
        if result.answer is None or result.kind == "small_talk":
            return replace(result, structured=_NO_ANSWER)
        run.meter.release_reserve()
        built = yield from self._build(replace(run.root.start, steps=result.steps), run.meter)
        if built.reason and result.status == "verified":
            result = self._abstention.apply(replace(result, status="unverified"))
        doubts = [f"the field {name} was not accepted: {built.fields[name].reason}" for name in built.unsupported]
        warnings = filter(None, [*result.warnings, *(doubts or [built.reason]), *run.meter.warnings])
        shown = self._shown(built, result)
        return replace(result, structured=shown, warnings=tuple(dict.fromkeys(warnings)), cost=run.meter.cost)

    def _build(self, path: Trajectory, meter: Meter) -> Task[StructuredAnswer]:
        """Return the value of a path's answer as a draft, with its verdicts and any reason not to trust it."""
        try:
            draft = yield from meter.charge(extract(self._model, self._schema, path), "policy_calls")
        except NotGiven as missing:
            return _judged(None, dict.fromkeys(map(field_name, missing.paths), _NOT_GIVEN))
        except OutOfBudget as refusal:
            return StructuredAnswer(reason=f"the budget's {refusal.limit} ran out before a value was built")
        except (CallFailed, PromptError) as failure:
            return StructuredAnswer(reason=f"no value could be built: {failure}")
        if not (fields := fields_in(draft, self._schema.json_schema)):
            return StructuredAnswer(draft=draft, reason="no field was filled in")
        answers = (as_answer(item, fields[:n], path) for n, item in enumerate(fields))
        verdicts = yield from gather(self._verdict(answer, meter) for answer in answers)
        named: dict[str, Verdict] = {}
        for item, verdict in zip(fields, verdicts, strict=True):
            # A key with a dot in it can give two fields one name, and then the worse verdict must be kept.
            if (name := field_name(item.path)) not in named or verdict.label != "good":
                named[name] = verdict
        return _judged(draft, named)

    def _verdict(self, trajectory: Trajectory, meter: Meter) -> Task[Verdict]:
        """Return the verdict on the field that ends a trajectory."""
        if (verifier := self._config.verifier) is None:
            return Verdict("unknown", reason="The strategy uses no verifier.")
        if trajectory.steps[-1].declines:  # a verifier would accept "unknown" as an honest refusal
            return _NOT_GIVEN
        try:
            return (yield from meter.charge(verifier.verify(trajectory), "verifier_calls"))
        except OutOfBudget as refusal:
            return Verdict("unknown", reason=f"The budget's {refusal.limit} ran out.", by=verifier.name)

    def _shown(self, built: StructuredAnswer, result: Result) -> StructuredAnswer:
        """Return the structured answer with its draft as its value, or else with the reason why that is withheld."""
        if built.draft is not None and (result.status == "verified" or self._gives_guesses):
            return StructuredAnswer(built.draft, fields=built.fields)
        return replace(built, reason=built.reason or "the answer that the value was built from is not verified")


def _judged(draft: Any, verdicts: dict[str, Verdict]) -> StructuredAnswer:
    built = StructuredAnswer(draft=draft, fields=verdicts)
    names = ", ".join(built.unsupported)
    return replace(built, reason=names and f"no support was established for {names}")
