"""What becomes of an answer once it is found: its confidence, and whether it is given, flagged or held back."""

from dataclasses import dataclass, replace
from typing import Literal

from prostep.calibration import Calibration, confidence
from prostep.results import Result
from prostep.text import terms

OnUnverified = Literal["answer", "flag", "defer"]

FLAG = "Unverified: "
TOOL_NAME = "ask_documents"
TOOL_DESCRIPTION = (
    "Answers a question from the documents, also one that needs several facts in a chain, and checks each step. "
    f'An answer that starts with "{FLAG.strip()}" did not pass those checks: say so if you use it.'
)


@dataclass(frozen=True)
class Release:
    calibration: Calibration | None
    min_confidence: float | None
    on_unverified: OnUnverified

    def apply(self, result: Result) -> Result:
        result = replace(result, confidence=confidence(result.steps, self.calibration))
        if result.answer is None or _small_talk(result):
            return result
        too_low = bool(self.min_confidence) and (result.confidence or 0.0) < (self.min_confidence or 0.0)
        if too_low or (result.status == "unverified" and self.on_unverified == "defer"):
            return replace(result, status="deferred", answer=None, draft=result.answer)
        if result.status == "unverified" and self.on_unverified == "flag":
            return replace(result, answer=FLAG + result.answer)
        return result


def _small_talk(result: Result) -> bool:
    """A greeting needs no flag. But the policy's word is not enough, or it could pass any answer off as small talk."""
    most_terms = 1 if "?" in result.question else 3
    return result.stop_reason == "direct" and len(terms(result.question)) <= most_terms
