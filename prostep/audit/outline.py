"""What every view of a result shares: the order of its steps, and its words."""

from collections import defaultdict
from dataclasses import dataclass

from prostep.budget import Cost
from prostep.results import Result
from prostep.steps import Step

CAVEAT = "A verdict is a model's judgement, not a proof. Check the quoted sentences before you rely on an answer."


@dataclass(frozen=True)
class Fork:
    """A step of the winning path, and what was tried in its place, each with its depth in its branch."""

    others: list[tuple[int, Step]]
    taken: Step | None


def forks(result: Result) -> list[Fork]:
    """Every step, once. Those that stand in for no step of the path, as when there is no answer, come last."""
    children: dict[str | None, list[Step]] = defaultdict(list)
    for step in result.tree:
        children[step.parent].append(step)

    def below(parent: str | None) -> list[tuple[int, Step]]:
        found, stack = [], [(0, step) for step in reversed(children.pop(parent, []))]
        while stack:
            depth, step = stack.pop()
            found.append((depth, step))
            stack += [(depth + 1, child) for child in reversed(children.pop(step.id, []))]
        return found

    path = [Fork(below(step.parent), step) for step in result.steps]
    rest = [item for parent in list(children) for item in below(parent)]
    return [*path, Fork(rest, None)] if rest else path


def titles(result: Result) -> dict[str, str]:
    """What to call each passage, by its id."""
    return {passage.id: passage.title or passage.id for passage in (*result.sources, *result.passages)}


def judges(result: Result) -> str:
    return ", ".join(sorted({step.verdict.by for step in (*result.steps, *result.tree) if step.verdict} - {""}))


def searched(result: Result) -> str:
    """The text in which the page's search looks."""
    texts = [result.id, result.question, result.answer, result.draft, *result.warnings]
    for step in (*result.steps, *result.tree):
        texts += [step.thought, step.search, step.answer, step.verdict.reason if step.verdict else None]
    return " ".join(dict.fromkeys(map(str, filter(None, texts))))


def verdict_text(step: Step) -> str:
    if step.verdict is None:
        return "not judged"
    word = {"good": "accepted", "bad": "rejected"}.get(step.verdict.label, "unknown")
    return word if step.verdict.score is None else f"{word} {step.verdict.score:.2f}"


def cost_text(cost: Cost) -> str:
    return (
        f"{counted(cost.policy_calls, 'policy call')}, {counted(cost.verifier_calls, 'verifier call')}, "
        f"{counted(cost.retrievals, 'retrieval')}, {cost.input_tokens:,} tokens in and {cost.output_tokens:,} out, "
        f"{cost.seconds:.1f} s"
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
