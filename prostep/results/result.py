"""The result of a question, and its JSON form."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, get_args

from prostep.errors import InputError
from prostep.results.structured import StructuredAnswer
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
    "withdrawn": "Please disregard the text above. It began an answer that could not be confirmed as a whole.",
}
"""What the reader is told, before an answer or in its place. An application replaces any of them with `notices=`."""
_MAX_NESTING = 16


@dataclass(frozen=True)
class Result:
    """An answer, the steps that led to it, and every other step that was tried.

    Show `text` to a reader, since it is safe whatever happened, and branch on `status`. A result is immutable.
    `to_dict` gives its JSON form, and a notebook shows it as a tree of steps.

    Attributes:
        question: The question as it was asked.
        status: How far the answer can be trusted. `verified`: every step that the answer rests on was accepted. That is
            a model's judgement, not a proof. `unverified`: there is an answer, but a step was not accepted, or was not
            judged. `no_answer`: the documents do not cover the question, or the answer failed its checks. `deferred`:
            the answer is held in `draft` for a person to review. `error`: this question of a batch failed, and
            `warnings` has the cause.
        id: The question's id, if it came from a file that gives one.
        answer: The answer with its citation markers, or None if the status is `no_answer`, `deferred` or `error`.
        draft: An answer that was written but withheld. It is for a reviewer, not for the reader.
        confidence: The chance that the answer is right, given a calibration; else the path's lowest score. None if not
            judged.
        stop_reason: Why the search ended, such as `verified`, `exhausted`, `declined`, or the limit of the budget that
            ran out.
        warnings: A sentence for each failed call, each step of the path that was not accepted, and each cut that a
            limit made.
        steps: The winning path, from the first search to the answer, each step with its verdict.
        tree: The other steps that were tried. Each names the step before it in `parent`.
        sources: The passages that the answer cites. The marker `[n]` stands for `sources[n - 1]`.
        passages: The other passages that were retrieved, on any branch.
        cost: The calls, tokens and seconds that the question took, discarded steps included.
        run: What an audit needs: the time, prostep's version, the models, the hashes of the prompts, and the settings.
        notice: What `text` puts before the answer, or in its place. It is empty if the answer is shown as it is.
        structured: The answer in the schema of `output_cls` or `with_structured_output`; None if neither was used.
        streamed: All that `stream_answer` gave the reader, if it had to withdraw sentences or put the mark after them.
            It is then the `text`. Otherwise it is empty.

    Example:
        >>> result = engine.ask("Who approves a refund over $500?")
        >>> print(result.text)
        >>> if result.status == "verified":
        ...     print([passage.title for passage in result.sources])
    """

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
    structured: StructuredAnswer | None = None
    streamed: str = ""

    @property
    def text(self) -> str:
        """What to show a reader: the answer, marked if it is unverified, or a sentence that says why there is none."""
        if self.streamed:
            return self.streamed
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
        """Return the HTML that a notebook shows."""
        from prostep.results.html import cell

        return cell(self)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain JSON values, which `from_dict` reads back.

        Steps refer to their passages by id. A passage's `original` is left out, and what JSON cannot hold in its
        metadata is converted: a date to text, a set to a list, and NaN to null.

        Returns:
            Every field, with `text`, `kind` and the number of the `format`. `structured` is left out if it is None.
        """
        return {
            "format": FORMAT,
            "id": self.id,
            "question": self.question,
            "text": self.text,
            "notice": self.notice,
            **({"streamed": self.streamed} if self.streamed else {}),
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
            **({"structured": _structured_to_dict(self.structured)} if self.structured else {}),
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Result":
        """Return the result that `to_dict` wrote, in this release or an earlier one.

        Args:
            data: The stored result. Unknown fields are ignored, and the others' values are taken as they are.

        Returns:
            The result, with each step's passages restored.

        Raises:
            InputError: If a part is missing, or the format or the status is unknown.
        """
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
                "structured": _structured_from_dict(data["structured"]) if data.get("structured") else None,
            }
            if data.get("stop_reason") == "direct" and parts["steps"]:  # the first release stored no kind
                parts["steps"] = (*parts["steps"][:-1], replace(parts["steps"][-1], kind="small_talk"))
            return cls(**_known(cls, data) | parts)
        except KeyError as error:
            raise InputError(f"not a prostep result: it has no field or passage {error}") from error
        except (AttributeError, TypeError) as error:
            raise InputError(f"not a prostep result: {error}") from error


def passage_to_dict(passage: Passage) -> dict[str, Any]:
    """Return a passage as JSON values, without the retriever's own object."""
    return {name: _jsonable(getattr(passage, name)) for name in ("id", "text", "title", "score", "source", "metadata")}


def step_to_dict(step: Step) -> dict[str, Any]:
    """Return a step as JSON values. Its passages are given by id, since a result stores each only once."""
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
    """Return the verdict that a stored step holds. Unknown fields are ignored."""
    evidence = tuple(Evidence(**_known(Evidence, item)) for item in data["evidence"])
    return replace(Verdict(**_known(Verdict, data)), evidence=evidence)


def _step_from_dict(data: Mapping[str, Any], passages: Mapping[str, Passage]) -> Step:
    verdict = verdict_from_dict(data["verdict"]) if data["verdict"] else None
    own = tuple(passages[id] for id in data["passage_ids"])
    return replace(Step(**_known(Step, data)), passages=own, verdict=verdict)


def _structured_to_dict(answer: StructuredAnswer) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        return _jsonable(value.model_dump(mode="json") if hasattr(value, "model_dump") else value)

    return {
        "value": plain(answer.value),
        "draft": plain(answer.draft),
        "reason": answer.reason,
        "unsupported": list(answer.unsupported),
        "fields": {name: _jsonable(asdict(verdict)) for name, verdict in answer.fields.items()},
    }


def _structured_from_dict(data: Mapping[str, Any]) -> StructuredAnswer:
    verdicts = {name: verdict_from_dict(item) for name, item in data["fields"].items()}
    return replace(StructuredAnswer(**_known(StructuredAnswer, data)), fields=verdicts)


def _known(kind: Any, data: Mapping[str, Any]) -> dict[str, Any]:
    """Return the items of `data` that are fields of the dataclass `kind`."""
    return {item.name: data[item.name] for item in fields(kind) if item.name in data}


def _jsonable(value: Any, depth: int = 0) -> Any:
    """Return strict JSON for whatever a retriever keeps in its metadata: NumPy values, dates, sets, NaN."""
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
