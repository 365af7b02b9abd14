"""The CPU profile's small models as workers: what they can be asked, whichever runtime does the arithmetic."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

from prostep.runtime.tasks import BatchWorker, Usage

Ids = tuple[int, ...]

_MAX_INPUT = 512
_BATCH_TOKENS = 1024
_BATCH_ROWS = 16


@dataclass(frozen=True)
class Decoded:
    ids: Ids
    """With the end token, unless the limit came first."""
    logprob: float
    first: tuple[float, ...] = ()
    """The logits of the watched tokens at the first position."""


class T5Runtime(Protocol):
    tokenizer: Any

    def decode(self, batches: Sequence[Sequence[Ids]], limit: int, watch: Ids, beams: int) -> list[list[Decoded]]:
        """For each row of each batch in turn, its `beams` best outputs."""


class RankerRuntime(Protocol):
    tokenizer: Any

    def score(self, batches: Sequence[Sequence[tuple[Ids, Ids]]]) -> list[float]:
        """For each row of each batch in turn, given as token and segment ids, its logit of relevance or support."""


@dataclass(frozen=True)
class Generate:
    text: str
    limit: int = 32
    rank: int = 0
    """0 for the greedy output; n for the n-th runner-up of a beam search."""


@dataclass(frozen=True)
class Judge:
    """Yes-or-no questions. A model may follow its "no" with a word that names the fault."""

    texts: tuple[str, ...]


@dataclass(frozen=True)
class Rank:
    query: str
    texts: tuple[str, ...]


@dataclass(frozen=True)
class Generated(Usage):
    text: str
    probability: float
    cut_off: bool


@dataclass(frozen=True)
class Scores(Usage):
    logits: tuple[float, ...]
    remarks: tuple[str, ...] = ()


class T5(BatchWorker):
    """Answers `Generate` with `Generated`, and `Judge` with `Scores`: the log-odds of yes against no."""

    _JUDGE_LIMIT = 2

    def __init__(self, name: str, runtime: T5Runtime) -> None:
        self.name = name
        self._runtime = runtime
        self._lock = threading.Lock()
        tokenizer = runtime.tokenizer
        tokenizer.no_padding()
        tokenizer.enable_truncation(_MAX_INPUT)
        self._encode: Callable[[str], Ids] = lru_cache(2048)(lambda text: tuple(tokenizer.encode(text).ids))
        self._yes_no = (self._encode("yes")[0], self._encode("no")[0])
        self._end = self._encode("")[-1]

    def estimate(self, request: Generate | Judge) -> Usage:
        texts = _texts(request)
        limit = request.limit if isinstance(request, Generate) else self._JUDGE_LIMIT * len(texts)
        return Usage(input_tokens=sum(len(self._encode(text)) for text in texts), output_tokens=limit)

    def run(self, requests: Sequence[Generate | Judge]) -> list[Generated | Scores]:
        outputs: dict[tuple[Any, str], list[Decoded]] = {}
        for mode in dict.fromkeys(map(self._mode, requests)):
            texts = [text for request in requests if self._mode(request) == mode for text in _texts(request)]
            rows = {text: self._encode(text) for text in texts}
            order, batches = _by_length(rows, len)
            with self._lock:
                decoded = self._runtime.decode(batches, *mode)
            outputs.update(((mode, text), output) for text, output in zip(order, decoded, strict=True))
        return [self._reply(item, [outputs[self._mode(item), text][-1] for text in _texts(item)]) for item in requests]

    def _mode(self, request: Generate | Judge) -> tuple[int, Ids, int]:
        if isinstance(request, Generate):
            return request.limit, (), request.rank + 1
        return self._JUDGE_LIMIT, self._yes_no, 1

    def _reply(self, request: Generate | Judge, outputs: list[Decoded]) -> Generated | Scores:
        texts = tuple(self._runtime.tokenizer.decode(list(output.ids)).strip() for output in outputs)
        usage = {"input_tokens": self.estimate(request).input_tokens, "output_tokens": sum(len(o.ids) for o in outputs)}
        if isinstance(request, Generate):
            return Generated(texts[0], math.exp(outputs[0].logprob), self._end not in outputs[0].ids, **usage)
        remarks = tuple(text.partition(" ")[2] for text in texts)
        return Scores(tuple(output.first[0] - output.first[1] for output in outputs), remarks, **usage)


class Ranker(BatchWorker):
    """A cross-encoder. Answers `Rank` with `Scores`."""

    def __init__(self, name: str, runtime: RankerRuntime, max_tokens: int) -> None:
        self.name = name
        self._runtime = runtime
        self._lock = threading.Lock()
        runtime.tokenizer.no_padding()
        runtime.tokenizer.enable_truncation(max_tokens)
        self._encode = lru_cache(2048)(self._pair)

    def estimate(self, request: Rank) -> Usage:
        return Usage(input_tokens=sum(len(self._encode(request.query, text)[0]) for text in request.texts))

    def run(self, requests: Sequence[Rank]) -> list[Scores]:
        rows = {(item.query, text): self._encode(item.query, text) for item in requests for text in item.texts}
        order, batches = _by_length(rows, lambda row: len(row[0]))
        with self._lock:
            scores = dict(zip(order, self._runtime.score(batches), strict=True))
        return [
            Scores(
                tuple(scores[item.query, text] for text in item.texts), input_tokens=self.estimate(item).input_tokens
            )
            for item in requests
        ]

    def _pair(self, query: str, text: str) -> tuple[Ids, Ids]:
        encoding = self._runtime.tokenizer.encode(query, text)
        return tuple(encoding.ids), tuple(encoding.type_ids)


def _texts(request: Generate | Judge) -> tuple[str, ...]:
    return (request.text,) if isinstance(request, Generate) else request.texts


def _by_length(rows: dict[Any, Any], length: Callable[[Any], int]) -> tuple[list[Any], list[list[Any]]]:
    """The rows' keys, longest first, and the rows in that order as batches that need little padding."""
    order = sorted(rows, key=lambda key: -length(rows[key]))
    most = min(_BATCH_ROWS, math.ceil(len(order) / 2))  # at least two batches, for a runtime with two workers
    batches: list[list[Any]] = []
    for key in order:
        if not batches or len(batches[-1]) >= min(most, _BATCH_TOKENS // length(batches[-1][0])):
            batches.append([])
        batches[-1].append(rows[key])
    return order, batches
