"""Turn the searches that a policy wrote together into a step each, so that no strategy needs to know of them.

The first is the step that the strategy asked for. The others are retrieved along with it, and each is then given as the
step after the one before, with no call to the policy. A strategy that leaves the path never asks for the rest.
"""

from collections.abc import Sequence

from prostep.retrieval.session import search_key
from prostep.schema.steps import Step
from prostep.search.requests import Propose, Request, Retrieve, SearchGroup

_Key = tuple[str, str | None]


class SearchGroups:
    """The searches of one question that have been written, and not yet taken."""

    def __init__(self) -> None:
        self._following: dict[tuple[int, str | None, _Key], Sequence[Step]] = {}
        """By the sample, and by the parent and the search of the step that they follow."""
        self._companions: dict[_Key, list[Retrieve]] = {}

    def split(self, request: Propose, step: Step) -> Step:
        """Return a written step's first action. Of its other searches, keep those that the path has room for."""
        if step.search is None:
            return step
        others = step.others[: max(0, (request.searches_left or 0) - 1)] if isinstance(step, SearchGroup) else ()
        self._keep(request, step, others)
        if others:
            self._companions.setdefault(search_key(_retrieval(step)), []).extend(map(_retrieval, others))
        return Step(step.thought, step.search, source=step.source) if isinstance(step, SearchGroup) else step

    def companions(self, requests: Sequence[Request]) -> list[Retrieve]:
        """Return the searches to make at the same time as these requests."""
        keys = [search_key(request) for request in requests if isinstance(request, Retrieve)]
        return [companion for key in keys for companion in self._companions.pop(key, ())]

    def next_step(self, request: Propose) -> Step | None:
        """Return the search that was written to follow a path's last step, if a first attempt there is asked for."""
        if not request.trajectory.steps or request.attempt or request.must_answer:
            return None
        last = request.trajectory.steps[-1]
        if waiting := self._following.get((request.sample, last.parent, search_key(_retrieval(last)))):
            self._keep(request, waiting[0], waiting[1:])
            return waiting[0]
        return None

    def _keep(self, request: Propose, step: Step, others: Sequence[Step]) -> None:
        parent = request.trajectory.steps[-1].id if request.trajectory.steps else None
        self._following[request.sample, parent, search_key(_retrieval(step))] = others


def _retrieval(step: Step) -> Retrieve:
    return Retrieve(step.search or "", step.source)
