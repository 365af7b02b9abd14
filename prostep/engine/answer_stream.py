"""Pass an answer to the reader sentence by sentence, each once the verifier has accepted the answer up to there.

The search is not told of this: it judges the whole answer as it always does, and may reject it. What has been shown
cannot be taken off the screen, so the policy is asked to start any later answer with it. If the final text does not,
the reader is told that it is withdrawn.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from prostep.engine.abstention import AbstentionRule
from prostep.engine.question_run import EngineConfig, sources_of
from prostep.evidence.answer_kinds import with_kind
from prostep.evidence.citations import add_citations
from prostep.evidence.markers import strip_markers
from prostep.evidence.prompt_text import escape_tags
from prostep.models.chat.base import ChatModel
from prostep.models.chat.streaming import ReplyStream
from prostep.policies.parsing import read_draft
from prostep.results.result import Result
from prostep.runtime.drivers import Job
from prostep.runtime.meter import Meter
from prostep.runtime.tasks import Call, OutOfBudget, Task, intercept, outcome_of
from prostep.schema.deltas import AnswerDelta, DraftDelta
from prostep.schema.steps import Step, Trajectory
from prostep.search import STRATEGIES
from prostep.search.requests import Propose
from prostep.text.prefixes import continues, finished_prefix
from prostep.verifiers.checks.cached import CachedVerifier

_PATIENCE = 4
"""Starts of one answer that may fail in a row. The first few may fail only because they do not answer yet."""
_MAY_END = re.compile(r"[.!?。！？\n\\]")
"""What can end a sentence or a line, or start JSON's escape for that."""
_LOOKAHEAD = 16
"""Characters after such a mark within which it becomes clear whether a sentence has ended."""
_SHOWN = "The reader has already been shown the start of your answer. When you answer, begin with exactly these words:"


class AnswerStream:
    """What one question's reader has been shown, and what is to be shown next."""

    def __init__(self, config: EngineConfig, abstention: AbstentionRule, *, cites: bool) -> None:
        self._is_early = _allows_early_sentences(config, abstention)
        if config.verifier and self._is_early:
            # With no overlap, one step is written at a time, and the steps before it have their verdicts.
            settings = replace(config.settings, overlap=False)
            config = replace(config, settings=settings, verifier=CachedVerifier(config.verifier))
        self.config = config
        self.shown: Result | None = None
        """The start of an answer that the reader has, as a result of its own."""
        self._abstention, self._cites = abstention, cites
        self._deltas: list[AnswerDelta | DraftDelta] = []
        self._replies, self._numbers = ExitStack(), count(1)

    def propose(self, request: Propose, meter: Meter) -> Task[Step | None]:
        """Have the policy write a step, and read its replies as they come. The meter sees each as one call."""
        writing = meter.charge(intercept(self.config.policy.propose(request), self._remind), "policy_calls")
        return intercept(writing, partial(self._read, request.trajectory, meter))

    def new_deltas(self) -> list[AnswerDelta | DraftDelta]:
        """Return the pieces that have come since the last call."""
        deltas, self._deltas = self._deltas, []
        return deltas

    def ending(self, job: Job) -> Iterator[AnswerDelta | Result]:
        """Yield the rest of the reader's text and the result of a finished job, or raise its error."""
        shown = self.shown.text if self.shown else ""
        withdrawal = AnswerDelta(f"\n\n{self._abstention.notice('withdrawn')}\n\n", withdraws=True)
        if job.error and shown:
            yield withdrawal
        result: Result = job.outcome()
        rest = self._rest(result, shown)
        deltas = [withdrawal] if rest is None else []
        if text := result.text if rest is None else rest:
            deltas.append(AnswerDelta(text, result.sources))
        yield from deltas
        streamed = "".join([shown, *(delta.text for delta in deltas)])
        yield result if streamed == result.text else replace(result, streamed=streamed)

    def close(self) -> None:
        """Drop the replies that are still being written."""
        self._replies.close()

    @property
    def _words(self) -> str:
        """The shown text without its citation markers."""
        return (self.shown.best_guess or "") if self.shown else ""

    def _rest(self, result: Result, shown: str) -> str | None:
        """Return what must follow the shown text for the reader to have the result, or None if nothing can."""
        if continues(result.text, shown):
            return result.text.removeprefix(shown)
        mark = self._abstention.notice("unverified").rstrip()
        answer = result.text.removeprefix(mark).lstrip()
        if result.marked and answer != shown and continues(answer, shown):
            return f"\n\n{mark}{answer.removeprefix(shown)}"
        return None

    def _remind(self, item: Call) -> Task[Any]:
        """Make a call with the shown words in its prompt. They are added here so that retries get them too."""
        if self.shown and isinstance(item.worker, ChatModel) and item.worker.streams:
            *earlier, (role, text) = item.request.messages
            messages = (*earlier, (role, f"{text}\n\n{_SHOWN}\n{escape_tags(self._words)}"))
            item = replace(item, request=replace(item.request, messages=messages))
        return outcome_of(item)

    def _read(self, before: Trajectory, meter: Meter, item: Call) -> Task[Any]:
        """Make a call and return its outcome. Meanwhile, pass on its tokens, and its sentences that are accepted."""
        if not (isinstance(item.worker, ChatModel) and item.worker.streams):
            return (yield from outcome_of(item))
        reply = self._replies.enter_context(closing(ReplyStream(item.worker, item.request)))
        number, text = next(self._numbers), ""
        is_sound = bool(before.passages) and all(step.label == "good" for step in before.steps)
        failed: set[str | None] = set()
        while reply.outcome is None:
            if tokens := (yield from reply.read()):
                text += tokens
                self._deltas.append(DraftDelta(tokens, number))
            may_judge = self._is_early and is_sound and len(failed) < _PATIENCE and meter.has_spare
            may_have_ended = _MAY_END.search(text[-len(tokens) - _LOOKAHEAD :])  # parsing reads the whole draft
            step = self._next_start(before, text) if may_judge and may_have_ended and reply.outcome is None else None
            if step and step.answer not in failed:
                failed = set() if (yield from self._show_if_good(before, step, meter)) else failed | {step.answer}
        return reply.outcome

    def _next_start(self, before: Trajectory, text: str) -> Step | None:
        """Return a draft's finished sentences as a step, if they answer and add to what has been shown."""
        if (step := read_draft(text)) is None or step.answer is None:
            return None
        answer = strip_markers(step.answer, before.passages) if self.config.strips_markers else step.answer
        start = finished_prefix(answer)
        if start == self._words or not continues(start, self._words):
            return None
        step = with_kind(before.then(replace(step, answer=start))).steps[-1]
        return None if step.declines or step.kind == "small_talk" else step

    def _show_if_good(self, before: Trajectory, step: Step, meter: Meter) -> Task[bool]:
        """Judge the start of an answer as if it were all of it, and pass on its new sentences if it is accepted."""
        verifier = self.config.verifier
        assert verifier
        try:
            verdict = yield from meter.charge(verifier.verify(before.then(step)), "verifier_calls")
        except OutOfBudget:
            return False
        if verdict.retryable:  # the verifier is failing, and the question's retries are for the search
            self._is_early = False
        if verdict.label != "good":
            return False
        path = before.then(replace(step, verdict=verdict))
        start = Result(
            path.question,
            "verified",
            answer=step.answer,
            steps=path.steps,
            sources=sources_of(path, verifier),
            passages=path.passages,
        )
        if self._cites:
            start = add_citations(start, by_verdict=verifier.gives_evidence, shown=self.shown)
        self._deltas.append(AnswerDelta(start.text.removeprefix(self.shown.text if self.shown else ""), start.sources))
        self.shown = start
        return True


def _allows_early_sentences(config: EngineConfig, abstention: AbstentionRule) -> bool:
    """Return whether an accepted start may be shown before the whole answer has been judged.

    A verifier with a prompt is a chat model, which would read every passage again for each sentence. Strategies other
    than `tree` do not keep the first answer that is accepted. Whoever defers answers wants none of one to be shown.
    """
    is_cheap = config.verifier is not None and not config.verifier.prompt_hash
    defers = bool(abstention.min_confidence) or abstention.on_unverified == "defer"
    return config.policy.chats and config.strategy is STRATEGIES["tree"] and is_cheap and not defers
