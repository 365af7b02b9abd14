"""Combine several named retrievers into one."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from prostep.errors import InputError
from prostep.retrieval.passages import checked
from prostep.runtime.callables import Function
from prostep.runtime.tasks import Service
from prostep.schema.steps import Passage

_NAME = re.compile(r'[^\s"<>]([^\n"<>]*[^\s"<>])?')


@dataclass(frozen=True)
class Source:
    """A retriever with a name. Give a list of them wherever a retriever goes.

    The first search goes to every source. After that, a chat model picks one for each search from the descriptions, and
    a policy function sets `Step.source`. A trained policy always searches them all.

    Attributes:
        name: One line of text without `"`, `<` or `>`. It must differ from the other names by more than case.
        description: What the source holds, for the model that chooses among them.
        retriever: A `Retriever` function or a `Corpus`; for a LlamaIndex or LangChain component, that framework's
            retriever.

    Raises:
        InputError: If the name is malformed, or the description is not a string.

    Example:
        ```python
        sources = [Source("wiki", "Teams and projects", wiki), Source("tickets", "Customers' reports", tickets)]
        engine = ProStep(sources, llm=llm)
        ```
    """

    name: str
    description: str
    retriever: Any

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not _NAME.fullmatch(self.name):
            raise InputError(f"a source's name must be one line of text without \", < or >, not {self.name!r}")
        if not isinstance(self.description, str):
            raise InputError(f"the description of {self.name} must be a string, not {type(self.description).__name__}")


class Sources(Service):
    """Several sources as one retriever. A request is a query and a source's name, or None for all of them."""

    is_model = False
    inline = True

    def __init__(self, sources: Sequence[Source], wrap: Callable[[Any], Service]) -> None:
        super().__init__()
        if not sources or not all(isinstance(source, Source) for source in sources):
            raise InputError("a list given as retriever must hold one or more of Source(name, description, retriever)")
        if len({source.name.casefold() for source in sources}) < len(sources):
            raise InputError(f"two sources share a name: {', '.join(source.name for source in sources)}")
        self._retrievers = {source.name: wrap(source.retriever) for source in sources}
        self.described = tuple((source.name, source.description) for source in sources)

    def call(self, request: tuple[str, str | None], context: Any) -> list[Passage]:
        query, names = request[0], self._names(request[1])
        return _merged(names, [self._retrievers[name].call(query, context) for name in names])

    async def acall(self, request: tuple[str, str | None], context: Any) -> list[Passage]:
        query, names = request[0], self._names(request[1])
        return _merged(names, await asyncio.gather(*(self._retrievers[name].acall(query, context) for name in names)))

    def _names(self, chosen: str | None) -> list[str]:
        if chosen is not None and chosen not in self._retrievers:
            raise InputError(f"there is no source {chosen!r}; the sources are {', '.join(self._retrievers)}")
        return list(self._retrievers) if chosen is None else [chosen]


def _function(retriever: Any) -> Service:
    if isinstance(retriever, Service):
        return retriever
    if not callable(retriever):
        raise InputError(f"retriever must be a function from a query to passages, not {type(retriever).__name__}")
    return Function(retriever, is_model=False)


def as_retriever(retriever: Any, wrap: Callable[[Any], Service] = _function) -> Service:
    """Return what was given as `retriever`, as a service. `wrap` converts one retriever, or raises `InputError`."""
    if isinstance(retriever, Source):
        retriever = [retriever]
    return Sources(retriever, wrap) if isinstance(retriever, list | tuple) else wrap(retriever)


def _merged(names: Sequence[str], found: Sequence[Any]) -> list[Passage]:
    """Interleave the sources' passages by rank, since scores from different retrievers cannot be compared."""
    lists = ([replace(item, source=name) for item in checked(own)] for name, own in zip(names, found, strict=True))
    return [passage for rank in zip_longest(*lists) for passage in rank if passage]
