"""Run and cache one question's searches. Nothing outlives the question, so no passage can reach another caller."""

from prostep.retrieval.passages import PassageRegistry
from prostep.retrieval.sources import Sources
from prostep.runtime.tasks import Service, Task, call
from prostep.schema.steps import Passage
from prostep.search.requests import Retrieve
from prostep.text.words import normalize


class RetrievalSession:
    """The searches of one question, with the passages that they found."""

    def __init__(self, retriever: Service) -> None:
        self._retriever = retriever
        self._register = PassageRegistry()
        self._found: dict[tuple[str, str | None], tuple[Passage, ...]] = {}

    def search(self, request: Retrieve) -> Task[tuple[Passage, ...]]:
        """Return the passages for a query. A repeated query is answered from the cache."""
        if (key := search_key(request)) not in self._found:
            asked = (request.query, request.source) if isinstance(self._retriever, Sources) else request.query
            self._found[key] = self._register.add((yield from call(self._retriever, asked)))
        return self._found[key]


def search_key(request: Retrieve) -> tuple[str, str | None]:
    """Return the cache key of a search, which is equal for two requests that ask the same."""
    return normalize(request.query), request.source
