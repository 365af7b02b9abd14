"""The result of a question, and its JSON form."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, get_args

from prostep.errors import InputError
from prostep.schema.budget import Cost
from prostep.schema.steps import AnswerKind, Evidence, Passage, Step, Verdict

FORMAT = 1

Status = Literal["verified", "unverified", "deferred", "no_answer", "error"]

NOTICES = {
    "unverified": "Unverified: ",
    "rejected": "An answer was drafted, but it did not pass the checks against the documents, so it is not given.",
    "not_covered": "The available documents do not cover this question.",
    "no_answer": "No answer was found in the available documents.",
    "deferred": "The answer could not be confirmed, so it is held for a person to review.",
    "error": "The question could not be answered because of an error.",
    "blocked": "The next action did not pass the checks, so it was not taken.",
}
"""What the reader is told, before an answer or in its place. An application replaces any of them with `notices=`."""
_MAX_NESTING = 16


@dataclass(frozen=True)
class Result:
    """An answer, the steps that led to it and all else that was tried. docs/results.md describes each field."""

    question: str
    status: Status
    id: str | None = None
    answer: str | None = None
    draft: str | None = None
    confidence: float | None = None
    stop_reason: str = ""
    warnings: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    tree: tuple[Step, ...] = ()
    sources: tuple[Passage, ...] = ()
    passages: tuple[Passage, ...] = ()
    cost: Cost = field(default_factory=Cost)
    run: Mapping[str, Any] = field(default_factory=dict)
    notice: str = ""

    @property
    def text(self) -> str:
        """What to show a reader: the answer, marked if it is unverified, or a sentence that says why there is none."""
        return (self.notice or NOTICES[self.status]) if self.answer is None else self.notice + self.answer

    @property
    def marked(self) -> bool:
        """Whether `text` is the answer with a mark that says that it is unverified."""
        flagged = self.status == "unverified" and self.run.get("settings", {}).get("on_unverified") == "flag"
        courtesy = self.kind == "small_talk" and self.steps[-1].label in ("good", None)
        return self.answer is not None and (bool(self.notice) or (flagged and not courtesy))

    @property
    def kind(self) -> AnswerKind | None:
        """What the last step's answer is, such as `whole`, `partial` or `refusal`; None if there is no such step."""
        return self.steps[-1].kind if self.steps and self.steps[-1].answer is not None else None

    @property
    def best_guess(self) -> str | None:
        """The likeliest answer, shown or not, with no mark and no citations. It is for scoring, not for readers."""
        return self.steps[-1].answer if self.steps and not self.steps[-1].declines else self.draft

    def _repr_html_(self) -> str:
        """How a notebook shows it."""
        from prostep.results.html import cell

        return cell(self)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "id": self.id,
            "question": self.question,
            "text": self.text,
            "notice": self.notice,
            "answer": self.answer,
            "kind": self.kind,
            "draft": self.draft,
            "status": self.status,
            "confidence": self.confidence,
            "stop_reason": self.stop_reason,
            "warnings": list(self.warnings),
            "steps": [step_to_dict(step) for step in self.steps],
            "tree": [step_to_dict(step) for step in self.tree],
            "sources": [passage_to_dict(passage) for passage in self.sources],
            "passages": [passage_to_dict(passage) for passage in self.passages],
            "cost": asdict(self.cost),
            "run": _jsonable(self.run),
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Result":
        """Read what `to_dict` wrote. Unknown fields are ignored."""
        if not isinstance(data, Mapping):
            raise InputError(f"not a prostep result, but a {type(data).__name__}")
        if data.get("format") != FORMAT:
            raise InputError(f"result format {data.get('format')!r} is unknown to this release, which reads {FORMAT}")
        if data.get("status") not in get_args(Status):
            raise InputError(f"not a prostep result: the status {data.get('status')!r} is unknown")
        try:
            sources = tuple(Passage(**_known(Passage, item)) for item in data["sources"])
            others = tuple(Passage(**_known(Passage, item)) for item in data["passages"])
            by_id = {passage.id: passage for passage in (*sources, *others)}
            parts: dict[str, Any] = {
                "warnings": tuple(data["warnings"]),
                "steps": tuple(_step_from_dict(item, by_id) for item in data["steps"]),
                "tree": tuple(_step_from_dict(item, by_id) for item in data["tree"]),
                "sources": sources,
                "passages": others,
                "cost": Cost(**_known(Cost, data["cost"])),
            }
            return cls(**_known(cls, data) | parts)
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError(f"not a prostep result ({type(error).__name__}: {error})") from error


def passage_to_dict(passage: Passage) -> dict[str, Any]:
    return {name: _jsonable(getattr(passage, name)) for name in ("id", "text", "title", "score", "source", "metadata")}


def step_to_dict(step: Step) -> dict[str, Any]:
    return {
        "id": step.id,
        "parent": step.parent,
        "thought": step.thought,
        **{action: text for action, text in (("search", step.search), ("answer", step.answer)) if text is not None},
        **({"kind": step.kind} if step.kind != "whole" else {}),
        **({"source": step.source} if step.source else {}),
        "passage_ids": [passage.id for passage in step.passages],
        "verdict": _jsonable(asdict(step.verdict)) if step.verdict else None,
    }


def verdict_from_dict(data: Mapping[str, Any]) -> Verdict:
    evidence = tuple(Evidence(**_known(Evidence, item)) for item in data["evidence"])
    return replace(Verdict(**_known(Verdict, data)), evidence=evidence)


def _step_from_dict(data: Mapping[str, Any], passages: Mapping[str, Passage]) -> Step:
    verdict = verdict_from_dict(data["verdict"]) if data["verdict"] else None
    own = tuple(passages[id] for id in data["passage_ids"])
    return replace(Step(**_known(Step, data)), passages=own, verdict=verdict)


def _known(kind: Any, data: Mapping[str, Any]) -> dict[str, Any]:
    return {item.name: data[item.name] for item in fields(kind) if item.name in data}


def _jsonable(value: Any, depth: int = 0) -> Any:
    """Strict JSON from whatever a retriever keeps in its metadata: NumPy values, dates, sets, NaN."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if depth == _MAX_NESTING:
        return "…"
    if isinstance(value, Mapping):
        return {str(key): _jsonable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_jsonable(item, depth + 1) for item in value]
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
