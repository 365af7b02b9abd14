"""The embedded retriever: BM25 over a corpus, or embeddings, or both, indexed once and reopened from a cache."""

import json
import logging
import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, get_args

import bm25s
import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from prostep.errors import InputError
from prostep.retrieval.dense import EMBEDDER, DenseIndex
from prostep.retrieval.folders import corpus_files
from prostep.retrieval.loaders import SUFFIXES, read_member, read_passages
from prostep.retrieval.tokens import identifier_terms, query_terms, search_terms
from prostep.schema.steps import Passage
from prostep.storage.cache import cache_root, cached, digest, file_digest
from prostep.storage.text_files import check_encoding
from prostep.storage.writing import json_line, write_rows
from prostep.text.words import contains_phrase, subject

RetrievalMode = Literal["bm25", "dense", "hybrid"]

_LOG = logging.getLogger("prostep")
PASSAGES = 6

_LAYOUT = 10
"""Part of the cache key. Raise it when reading, splitting or tokenizing changes."""
_UNUSABLE = (EOFError, OSError, ValueError)
"""What opening an index raises if it is absent, or was cut short by a crash or a cache cleaner."""
_OPTIONAL_READERS = ("docutils", "mammoth", "openpyxl", "pptx", "pyarrow", "pypdfium2")
"""Which of them are installed is part of the cache key, since a file is skipped for want of one."""
_NAMED_SKIPS = 10
_CANDIDATES = 60
_TITLE_BONUS = 0.5
_FUSION = 60
"""Reciprocal rank fusion's constant, as in Cormack et al. (2009)."""


class Corpus:
    """A retriever over a file, or over a folder of files. Call it with a query.

    It reads Markdown, text, HTML, PDF, Word, PowerPoint, reStructuredText, notebooks, source code, and tables in
    CSV, Excel, JSON or Parquet. A passage's `metadata` has its `file`, and its `page`, `anchor`, `sheet` and `row`,
    `slide`, `cell` or `line`. The index is built once, kept in the cache, and built again when a file changes.
    `len(corpus)` counts the passages, and iterating gives them in the order of their files.

    Args:
        path: A file or a folder. In a folder, hidden files, installed packages and files of secrets are left out,
            and any other file that gives no passage is named in a warning.
        k: The most passages that one search returns.
        skip: Files or folders inside `path` to leave out.
        retrieval: `"bm25"` searches by words, `"dense"` by embeddings, and `"hybrid"` by both. The last two need
            the `local` extra.
        embedder: The name or folder of a sentence-transformers model, for `"dense"` and `"hybrid"`.
        encoding: The encoding of the text files that are not UTF-8, such as `"cp1250"`. By default it is detected.

    Raises:
        InputError: The path does not exist or gives no passage, a table of passages is damaged, or an argument is
            not valid. If `path` is one file, also when it is damaged or past a limit.
        MissingExtraError: `path` is one file whose reader is not installed, or `retrieval` needs the `local` extra.

    Example:
        ```python
        corpus = Corpus("manuals", k=3)
        for passage in corpus("reset the pump"):
            print(passage.title, passage.metadata["file"])
        ```
    """

    fingerprint: str
    """A hash of the passages and of how they are searched. Touching or moving the corpus leaves it the same."""

    def __init__(
        self,
        path: str | Path,
        *,
        k: int = PASSAGES,
        skip: Collection[Path] = (),
        retrieval: RetrievalMode = "bm25",
        embedder: str = EMBEDDER,
        encoding: str | None = None,
    ) -> None:
        if retrieval not in get_args(RetrievalMode):
            raise InputError(f"retrieval must be one of {', '.join(get_args(RetrievalMode))}, not {retrieval!r}")
        if k < 1:
            raise InputError(f"k must be at least 1, not {k}")
        if encoding is not None:
            check_encoding(encoding)
        path = Path(path).expanduser()
        files, unreadable = corpus_files(path, [*skip, cache_root()])
        stats = [(str(file.relative_to(path)), file.stat()) for file in files]
        readers = [find_spec(name) is not None for name in _OPTIONAL_READERS]
        state = digest(
            _LAYOUT, readers, encoding, [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats]
        )
        home = cache_root() / "indexes" / digest(str(path.resolve()), bm25s.__version__)
        self._k = k
        skipped = [str(file.relative_to(path)) for file in unreadable]
        self._open_or_build(home / state, lambda folder: _build(folder, path, files, skipped, encoding))
        if skipped := skipped + self._textless:
            _LOG.warning("Skipped, as no passages can be read from them: %s", _listed(skipped))
        self._retrieval = retrieval
        if retrieval != "bm25":
            texts = (self._passage(number).whole for number in range(len(self)))
            folder = cache_root() / "vectors" / digest(str(path.resolve()), embedder)
            self._dense = DenseIndex(embedder, texts, len(self), folder)
            self.fingerprint = digest(self.fingerprint, retrieval, embedder)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __iter__(self) -> Iterator[Passage]:
        return map(self._passage, range(len(self)))

    def __call__(self, query: str) -> list[Passage]:
        """Return the `k` passages that best match a query, best first. With BM25, each shares a word with it."""
        if self._retrieval == "hybrid":
            return _fused(self._by_words(query), self._by_meaning(query))[: self._k]
        return (self._by_words if self._retrieval == "bm25" else self._by_meaning)(query)[: self._k]

    def _by_words(self, query: str) -> list[Passage]:
        """Rank by BM25. A passage whose whole title stands in the query gets a bonus, as it is about that thing."""
        tokens = self._index.get_tokens_ids(query_terms(query))
        passages = self._best(self._index.get_scores_from_ids(tokens)) if tokens else []
        return _ranked(
            replace(item, score=(item.score or 0) * (1 + _TITLE_BONUS))
            if contains_phrase(query, subject(item.title))
            else item
            for item in passages
        )

    def _by_meaning(self, query: str) -> list[Passage]:
        return _ranked(self._best(self._dense.scores(query)))

    def _best(self, scores: NDArray[np.float32]) -> list[Passage]:
        matching = np.flatnonzero(scores > 0)
        if len(matching) > (wanted := max(_CANDIDATES, self._k)):
            matching = np.sort(matching[np.argpartition(-scores[matching], wanted)[:wanted]])
        return [self._passage(int(number), float(scores[number])) for number in matching]

    def _open_or_build(self, folder: Path, build: Callable[[Path], None]) -> None:
        with suppress(*_UNUSABLE):
            return self._open(folder)
        folder.parent.parent.mkdir(parents=True, exist_ok=True)
        # One lock for all states of a corpus, so that none is removed between its building and its opening.
        with FileLock(folder.parent.with_suffix(".lock")):
            with suppress(*_UNUSABLE):  # built while we waited
                return self._open(folder)
            shutil.rmtree(folder.parent, ignore_errors=True)
            return self._open(cached(folder, build))

    def _open(self, folder: Path) -> None:
        notes = json.loads((folder / "corpus.json").read_bytes())
        self.fingerprint = notes["fingerprint"]
        self._textless: list[str] = notes["textless"]
        self._index = bm25s.BM25.load(folder, mmap=True, show_progress=False)
        self._offsets = np.load(folder / "offsets.npy", mmap_mode="r")
        self._lines = np.memmap(folder / "passages.jsonl", mode="r", shape=int(self._offsets[-1]))

    def _passage(self, number: int, score: float | None = None) -> Passage:
        text, title, id, metadata = json.loads(self._lines[self._offsets[number] : self._offsets[number + 1]].tobytes())
        return Passage(text, title, id, score, metadata=metadata)


def _ranked(passages: Iterable[Passage]) -> list[Passage]:
    return sorted(passages, key=lambda passage: -(passage.score or 0))


def _fused(*rankings: list[Passage]) -> list[Passage]:
    """Join rankings by their ranks, since BM25's scores and cosines share no scale."""
    scores: dict[Passage, float] = defaultdict(float)
    for ranking in rankings:
        for rank, passage in enumerate(ranking, 1):
            scores[passage] += 1 / (_FUSION + rank)
    return _ranked(replace(passage, score=score) for passage, score in scores.items())


def _build(folder: Path, corpus: Path, files: list[Path], unreadable: list[str], encoding: str | None) -> None:
    vocabulary: dict[str, int] = {}
    documents, offsets, textless = [], [0], list[str]()
    with (folder / "passages.jsonl").open("wb") as out:
        for passage in _passages(files, corpus, encoding, textless.append):
            line = json_line([passage.text, passage.title, passage.id, passage.metadata])
            offsets.append(offsets[-1] + out.write(line))
            documents.append([vocabulary.setdefault(term, len(vocabulary)) for term in _terms(passage)])
    if not vocabulary:
        note = f" (skipped: {_listed(unreadable + textless)})" if unreadable or textless else ""
        cause = f"no text in files that end in {', '.join(SUFFIXES)}" if corpus.is_dir() else "it holds no text"
        raise InputError(f"the corpus {corpus} is empty: {cause}{note}")
    index = bm25s.BM25()
    index.index(bm25s.tokenization.Tokenized(documents, vocabulary), show_progress=False)
    index.save(folder, show_progress=False)
    np.save(folder / "offsets.npy", np.array(offsets))
    write_rows(folder / "corpus.json", [{"fingerprint": file_digest(folder / "passages.jsonl"), "textless": textless}])


def _passages(files: list[Path], corpus: Path, encoding: str | None, skip: Callable[[str], None]) -> Iterator[Passage]:
    for file in files:
        yield from (read_passages if file == corpus else read_member)(file, corpus, encoding, skip)


def _terms(passage: Passage) -> list[str]:
    return search_terms(passage.whole) + (identifier_terms(passage.text) if "```" in passage.text else [])


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED_SKIPS} more" if len(names) > _NAMED_SKIPS else ""
    return ", ".join(names[:_NAMED_SKIPS]) + more
