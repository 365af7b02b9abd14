"""Measure each result against its question's gold answers and gold passages."""

from collections.abc import Callable, Mapping, Sequence

from prostep.evaluation.answer_match import RIGHT, exact_match, f1
from prostep.evaluation.metrics import Measures
from prostep.formats.questions import Question
from prostep.results.result import Result
from prostep.schema.steps import Passage


def measure_answers(
    questions: Sequence[Question],
    results: Sequence[Result],
    rates: Mapping[str, float],
    prices: Sequence[float] | None,
) -> list[Measures]:
    """Return the measures of each result.

    `rates` are the CPU time and energy of one token. `prices` are for a million tokens in and a million out.
    """
    pairs = list(zip(questions, results, strict=True))
    recalls = _recalls(pairs)
    return [
        {
            **_quality(question, result),
            **_declining(question, result),
            "evidence_recall": recall,
            **_cost(result, rates, prices),
        }
        for (question, result), recall in zip(pairs, recalls, strict=True)
    ]


def _quality(question: Question, result: Result) -> Measures:
    """Return the measures of correctness. F1 scores the best guess, shown or not, so withholding cannot lower it."""
    judged, verified = bool(result.run["models"]["verifier"]), result.status == "verified"
    always: Measures = {"answered": result.answer is not None, "verified": verified if judged else None}
    if not (golds := question.answers):
        return always
    answer = result.best_guess
    right = f1(answer, golds) >= RIGHT
    scores: Measures = {
        "em": exact_match(answer, golds),
        "f1": f1(answer, golds),
        "confidence": result.confidence,
        "wrong": not right if answer else None,
    }
    verdicts: Measures = {
        "verified_precision": right if verified else None,
        "verified_right": verified and right,
        "verified_wrong": verified and not right,
        "right_but_flawed": any(step.label == "bad" for step in result.steps) if right else None,
    }
    return {**always, **scores, **(verdicts if judged else {})}


def _declining(question: Question, result: Result) -> Measures:
    """Return the measures of abstention. If a question is not covered, only a correction of it is a right answer."""
    if result.status == "error":
        return {}
    declined, corrected = result.answer is None, result.kind == "correction"
    if question.covered:
        wrong, shares = f1(result.best_guess, question.answers) < RIGHT, {"declined_covered": declined}
    else:
        wrong, shares = not corrected, {"declined_uncovered": declined or corrected}
    unmarked = not declined and not result.marked
    return {**shares, "wrong_unmarked": unmarked if wrong and result.best_guess else None}


def _recalls(pairs: Sequence[tuple[Question, Result]]) -> list[float | None]:
    """Return the share of gold passages that each winning path retrieved: by id, or by title if no id ever matches."""

    def by(gold: Callable[[Question], list[str]], names: Callable[[Passage], set[str]]) -> list[float | None]:
        found = (
            {name for step in result.steps for item in step.passages for name in names(item)} for _, result in pairs
        )
        wanted = (set(gold(question)) for question, _ in pairs)
        return [len(golds & seen) / len(golds) if golds else None for golds, seen in zip(wanted, found, strict=True)]

    # A long row is split into ID#1, ID#2 and so on, and so is a file of prose.
    by_id = by(lambda question: question.gold_ids, lambda item: {item.id, item.id.rpartition("#")[0]})
    by_title = by(lambda question: question.gold_titles, lambda item: {item.title})
    return by_title if any(by_title) and not any(by_id) else by_id


def _cost(result: Result, rates: Mapping[str, float], prices: Sequence[float] | None) -> Measures:
    cost = result.cost
    tokens = cost.input_tokens + cost.output_tokens
    return {
        "model_calls": cost.policy_calls + cost.verifier_calls,
        "retrievals": cost.retrievals,
        "tokens": tokens,
        "money": (cost.input_tokens * prices[0] + cost.output_tokens * prices[1]) / 10**6 if prices else None,
        **{name: rate * tokens for name, rate in rates.items()},
    }
