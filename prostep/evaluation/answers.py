"""Measure each result against its question's gold answers and gold passages."""

from collections.abc import Mapping, Sequence

from prostep.evaluation.answer_match import exact_match, f1
from prostep.evaluation.correctness import is_right
from prostep.evaluation.gold_passages import measure_passages
from prostep.evaluation.metrics import Measures
from prostep.formats.questions import Question
from prostep.results.result import Result


def measure_answers(
    questions: Sequence[Question],
    results: Sequence[Result],
    rates: Mapping[str, float],
    prices: Sequence[float] | None,
) -> list[Measures]:
    """Return the measures of each result.

    `rates` are the CPU time and energy of one token. `prices` are for a million tokens in and a million out.
    """
    items: list[Measures] = []
    for question, result, passages in zip(questions, results, measure_passages(questions, results), strict=True):
        right = _guessed_right(question, result)
        quality, shown = _quality(question, result, right), _shown(question, result, right)
        items.append({**quality, **shown, **passages, **_cost(result, rates, prices)})
    return items


def _guessed_right(question: Question, result: Result) -> bool:
    """Return whether the best guess is right. If a question is not covered, only a correction of it is."""
    if not question.covered:
        return result.kind == "correction"
    return bool(is_right(question.text, result.best_guess, question.answers))


def _quality(question: Question, result: Result, right: bool) -> Measures:
    """Return the measures of the best guess, shown or not, so that withholding cannot lower F1.

    An uncovered question has no F1: its gold answer, if it has one, is only one way to word a refusal.
    """
    judged, verified = bool(result.run["models"]["verifier"]), result.status == "verified"
    answer, golds = result.best_guess, question.answers
    always: Measures = {"confidence": result.confidence, "wrong": not right if answer else None}
    scores: Measures = {"em": exact_match(answer, golds), "f1": f1(answer, golds)}
    verdicts: Measures = {
        "verified": verified,
        "verified_precision": right if verified else None,
        "verified_right": verified and right,
        "verified_wrong": verified and not right,
        "right_but_flawed": any(step.label == "bad" for step in result.steps) if right else None,
    }
    return {**always, **(scores if question.covered else {}), **(verdicts if judged else {})}


def _shown(question: Question, result: Result, right: bool) -> Measures:
    """Return the measures of what the reader got. A question that failed was neither answered nor declined."""
    if result.status == "error":
        return {"answered": False, "accuracy": False}
    declined = result.answer is None
    if question.covered:
        shares = {"accuracy": right and not declined, "declined_covered": declined}
    else:
        shares = dict.fromkeys(("accuracy", "declined_uncovered"), declined or right)
    unmarked = not declined and not result.marked
    return {"answered": not declined, **shares, "wrong_unmarked": unmarked if result.best_guess and not right else None}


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
