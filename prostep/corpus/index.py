"""The embedded retriever: BM25 over a corpus, indexed once and reopened from a cache."""

import json
import logging
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

import bm25s
import numpy as np
from filelock import FileLock

from prostep.corpus.readers import SUFFIXES, corpus_files, holds_passages, read_passages
from prostep.errors import InputError
from prostep.files import cache_root, cached, digest, file_digest, json_line, write_rows
from prostep.steps import Passage
from prostep.text import holds, stems, subject

_LOG = logging.getLogger("prostep")
_LAYOUT = 3
"""Part of the cache key. Raise it when reading, splitting or tokenizing changes."""
_UNUSABLE = (EOFError, OSError, ValueError)
"""What opening an index raises if it is absent, or was cut short by a crash or a cache cleaner."""
_NAMED_SKIPS = 10
_CANDIDATES = 60
_TITLE_BONUS = 0.5


class Corpus:
    """A retriever over a file or a folder: call it with a query. `skip` names files in the folder to leave out."""

    def __init__(self, path: str | Path, *, k: int = 6, skip: Collection[Path] = ()) -> None:
        if k < 1:
            raise InputError(f"k must be at least 1, not {k}")
        path = Path(path).expanduser()
        files, unreadable = corpus_files(path, [*skip, cache_root()])
        stats = [(str(file.relative_to(path)), file.stat()) for file in files]
        state = digest(_LAYOUT, [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats])
        home = cache_root() / "indexes" / digest(str(path.resolve()), bm25s.__version__)
        self._k = k
        skipped = [str(file.relative_to(path)) for file in unreadable]
        self._open_or_build(home / state, lambda folder: _build(folder, path, files, skipped))
        if skipped := skipped + self._textless:
            _LOG.warning("Skipped, as no passages can be read from them: %s", _listed(skipped))

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __call__(self, query: str) -> list[Passage]:
        tokens = self._index.get_tokens_ids(list(dict.fromkeys(stems(query))))
        if not tokens:
            return []
        scores = self._index.get_scores_from_ids(tokens)
        matching = np.flatnonzero(scores > 0)
        if len(matching) > (wanted := max(_CANDIDATES, self._k)):
            matching = np.sort(matching[np.argpartition(-scores[matching], wanted)[:wanted]])
        passages = [self._passage(int(number), float(scores[number]), query) for number in matching]
        return sorted(passages, key=lambda passage: -(passage.score or 0))[: self._k]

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
        self.fingerprint: str = notes["fingerprint"]
        """A hash of the passages. Touching or moving the corpus leaves it the same."""
        self._textless: list[str] = notes["textless"]
        self._index = bm25s.BM25.load(folder, mmap=True, show_progress=False)
        self._offsets = np.load(folder / "offsets.npy", mmap_mode="r")
        self._lines = np.memmap(folder / "passages.jsonl", mode="r", shape=int(self._offsets[-1]))

    def _passage(self, number: int, score: float, query: str) -> Passage:
        """A passage whose whole title stands in the query gets a bonus: it is about the thing, not just its words."""
        text, title, id, metadata = json.loads(self._lines[self._offsets[number] : self._offsets[number + 1]].tobytes())
        if holds(query, subject(title)):
            score *= 1 + _TITLE_BONUS
        return Passage(text, title, id, score, metadata=metadata)


def _build(folder: Path, corpus: Path, files: list[Path], unreadable: list[str]) -> None:
    vocabulary: dict[str, int] = {}
    documents, offsets, textless = [], [0], []
    with (folder / "passages.jsonl").open("wb") as out:
        for file in files:
            if file != corpus and not holds_passages(file):
                textless.append(str(file.relative_to(corpus)))
                continue
            for passage in read_passages(file, corpus):
                line = json_line([passage.text, passage.title, passage.id, passage.metadata])
                offsets.append(offsets[-1] + out.write(line))
                documents.append([vocabulary.setdefault(stem, len(vocabulary)) for stem in stems(passage.whole)])
    if not vocabulary:
        note = f" (skipped: {_listed(unreadable + textless)})" if unreadable or textless else ""
        cause = f"no text in files that end in {', '.join(SUFFIXES)}" if corpus.is_dir() else "it holds no text"
        raise InputError(f"the corpus {corpus} is empty: {cause}{note}")
    index = bm25s.BM25()
    index.index(bm25s.tokenization.Tokenized(documents, vocabulary), show_progress=False)
    index.save(folder, show_progress=False)
    np.save(folder / "offsets.npy", np.array(offsets))
    write_rows(folder / "corpus.json", [{"fingerprint": file_digest(folder / "passages.jsonl"), "textless": textless}])


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED_SKIPS} more" if len(names) > _NAMED_SKIPS else ""
    return ", ".join(names[:_NAMED_SKIPS]) + more
