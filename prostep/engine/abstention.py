"""Decide what the reader is shown: the answer, the answer with a mark, or a sentence in its place."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from prostep.errors import InputError
from prostep.results.result import NOTICES, Result
from prostep.schema.options import OnUnverified
from prostep.text.small_talk import is_courtesy
from prostep.verifiers.calibration import Calibration, confidence


@dataclass(frozen=True)
class AbstentionRule:
    """The rule that turns the last step of a path into a status and a text. docs/results.md has it as a table."""

    calibration: Calibration | None
    min_confidence: float | None
    on_unverified: OnUnverified
    notices: Mapping[str, str] = field(default_factory=dict)
    """The sentences that the application has replaced."""
    judged: bool = True
    """Whether there is a verifier. Without one nothing is marked, since no check was asked for."""

    def apply(self, result: Result) -> Result:
        """Return the result as it may be shown. Its `answer` comes in as the last step's words, or None."""
        if (answer := result.answer) is None:
            return replace(result, notice=self.notice(result.status))
        step = result.steps[-1]
        accepted = step.label == "good" or not self.judged
        if step.declines:
            return self._declined(result, accepted)
        if step.kind == "small_talk" and (step.label == "good" or (accepted and is_courtesy(answer))):
            return replace(result, status="unverified")  # it rests on no document, so there is nothing to verify
        result = replace(result, confidence=confidence(result.steps, self.calibration))
        doubtful = result.status == "unverified"
        too_low = bool(self.min_confidence) and (result.confidence or 0.0) < (self.min_confidence or 0.0)
        if too_low or (doubtful and self.on_unverified == "defer"):
            return replace(result, status="deferred", answer=None, draft=answer, notice=self.notice("deferred"))
        if doubtful and self.on_unverified == "flag":
            return replace(result, answer=self._mark(answer) + answer)
        if doubtful and self.on_unverified == "mark" and self.judged:
            if any(item.refuted for item in result.steps):
                return replace(_without_answer(result), draft=step.answer, notice=self.notice("rejected"))
            return replace(result, notice=self._mark(answer))
        return result

    def notice(self, name: str) -> str:
        """Return the sentence for one case, the application's own if it gave one."""
        return self.notices.get(name, NOTICES[name])

    def _declined(self, result: Result, accepted: bool) -> Result:
        """Return the result of a refusal. Its own words may hold a claim, so they are shown only if accepted."""
        step = result.steps[-1]
        if not accepted:
            notice = self.notice("no_answer")
        elif step.kind == "refusal" and ("not_covered" in self.notices or not (step.answer or "").strip()):
            notice = self.notice("not_covered")
        else:
            notice = step.answer or ""
        return replace(_without_answer(result), notice=notice)

    def _mark(self, answer: str) -> str:
        """Return the mark to put before an answer. A table, list or code fence must still start on its own line."""
        mark, first = self.notice("unverified"), answer.partition("\n")[0]
        is_block = first != answer and not first[:1].isalpha()
        return f"{mark.rstrip()}\n\n" if is_block else mark if mark[-1].isspace() else f"{mark} "


def checked_notices(notices: Any) -> Mapping[str, str]:
    """Return what was given as `notices`, or raise `InputError` with what is wrong with it."""
    if not isinstance(notices, Mapping | None):
        raise InputError(f"notices must be a dict from a case to its sentence, not {type(notices).__name__}")
    for name, text in (notices or {}).items():
        if name not in NOTICES:
            raise InputError(f"a key of notices must be one of {', '.join(NOTICES)}, not {name!r}")
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"the {name} notice must be a string with text in it, not {text!r:.60}")
    return dict(notices or {})


def _without_answer(result: Result) -> Result:
    """Return the result with its answer withheld, and so with no cited sources."""
    return replace(result, status="no_answer", answer=None, sources=(), passages=(*result.sources, *result.passages))
