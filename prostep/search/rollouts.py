"""The strategies that never look back: `best_of_n`, `greedy` and `one_shot`; and the last answer of any search."""

from collections import defaultdict
from dataclasses import replace

from prostep.search.nodes import Node
from prostep.search.requests import Outcome, Propose, Search, Settings, check, extend, opening, retrieve, rollout
from prostep.text.words import normalize

SAMPLES = 4
ONE_SHOT_PASSAGES = 3


def best_of_n(root: Node, settings: Settings) -> Search[Outcome]:
    """Several whole trajectories, each voting for its answer with its lowest step score."""
    answers = yield from roll_out(root, settings, SAMPLES, judged=True)
    votes = defaultdict(list)
    for node in answers:
        votes["" if node.step.declines else normalize(node.step.answer or "")].append(node)
    voters = max(votes.values(), key=lambda nodes: (sum(node.value for node in nodes), len(nodes)), default=[])
    return Outcome(max(voters, key=lambda node: (node.verified, node.value), default=None), "voted")


def greedy(root: Node, settings: Settings) -> Search[Outcome]:
    """One trajectory of the policy's best steps, with no verifier."""
    answers = yield from roll_out(root, settings, 1, judged=False)
    return Outcome(next(iter(answers), None), "answered")


def one_shot(root: Node, settings: Settings) -> Search[Outcome]:
    """Plain RAG: retrieve once, and answer from the top passages."""
    start = yield from opening(root)
    start.step = replace(start.step, passages=start.step.passages[:ONE_SHOT_PASSAGES])
    return Outcome((yield from _answer_from(start)), "answered")


def last_answer(root: Node, settings: Settings, *, judged: bool) -> Search[Node | None]:
    """End a search that ran out of ideas or budget: answer from its best evidence, unless it has a sound answer."""
    best = root.best_answer()
    if best is None or best.step.label == "bad":
        searches = [node for node in root.descendants() if not node.is_answer and len(node.path) < settings.depth]
        if searches:
            best = (yield from _answer_from(max(searches, key=_soundness))) or best
    if best and judged:
        yield from check(best.path, settings)
    return root.best_answer()


def _soundness(node: Node) -> tuple[bool, bool, int, float]:
    steps = node.trajectory.steps
    return bool(node.trajectory.passages), all(step.label != "bad" for step in steps), len(steps), node.value


def _answer_from(node: Node) -> Search[Node | None]:
    if not node.trajectory.passages:
        return None
    request = Propose(node.trajectory, tried=tuple(child.step for child in node.children), must_answer=True)
    (step,) = yield [request]
    return node.grow(step) if step and step.answer is not None else None


def roll_out(root: Node, settings: Settings, count: int, *, judged: bool) -> Search[list[Node]]:
    """Take the greedy trajectory and sampled ones to their answers, side by side. Shared steps are paid for once."""
    samples = [0, *range(settings.seed * count + 1, (settings.seed + 1) * count)]
    start = yield from opening(root)
    fresh, tips, answers = [start], dict.fromkeys(samples, start), []
    while tips:
        requests = [rollout(tip, settings, sample) for sample, tip in tips.items()]
        steps = yield from check(fresh if judged else [], settings, meanwhile=requests)
        known = set(root.descendants())
        grown = {
            sample: child
            for (sample, tip), request, step in zip(tips.items(), requests, steps, strict=True)
            if (child := extend(tip, request, step))
        }
        fresh = [child for child in dict.fromkeys(grown.values()) if child not in known]
        yield from retrieve(fresh)
        answers += [child for child in grown.values() if child.is_answer]
        tips = {sample: child for sample, child in grown.items() if not child.is_answer and not repeats(child)}
    if judged:
        yield from check(fresh, settings)
    return answers


def repeats(node: Node) -> bool:
    queries = [normalize(step.search or "") for step in node.trajectory.steps]
    return queries.count(queries[-1]) > 2  # once may be a slip; twice is a loop
