"""The embedded retriever: BM25 over a corpus, indexed once and reopened from a cache."""

import json
import shutil
from collections.abc import Collection
from pathlib import Path

import bm25s
import numpy as np

from prostep.corpus.readers import corpus_files, read_passages
from prostep.errors import InputError
from prostep.files import cache_root, cached, digest, json_line
from prostep.steps import Passage
from prostep.text import holds, stems, subject

_LAYOUT = 1
"""Part of the cache key. Raise it when reading, splitting or tokenizing changes."""
_CANDIDATES = 60
_TITLE_BONUS = 0.5


class Corpus:
    """A retriever over a file or a folder: call it with a query. `skip` names files in the folder to leave out."""

    def __init__(self, path: str | Path, *, k: int = 6, skip: Collection[Path] = ()) -> None:
        if k < 1:
            raise InputError(f"k must be at least 1, not {k}")
        path = Path(path).expanduser()
        files = corpus_files(path, skip)
        stats = [(str(file.relative_to(path)), file.stat()) for file in files]
        self.fingerprint = digest(_LAYOUT, [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats])
        """Changes whenever a file of the corpus does."""
        home = cache_root() / "indexes" / digest(str(path.resolve()), bm25s.__version__)
        folder = cached(home / self.fingerprint, lambda folder: _build(folder, path, files))
        self._k = k
        self._index = bm25s.BM25.load(folder, mmap=True, show_progress=False)
        self._offsets = np.load(folder / "offsets.npy", mmap_mode="r")
        self._lines = np.memmap(folder / "passages.jsonl", mode="r")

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
        passages = [self._passage(number, float(scores[number]), query) for number in matching]
        return sorted(passages, key=lambda passage: -(passage.score or 0))[: self._k]

    def _passage(self, number: int, score: float, query: str) -> Passage:
        """A passage whose whole title stands in the query gets a bonus: it is about the thing, not just its words."""
        text, title, id, metadata = json.loads(self._lines[self._offsets[number] : self._offsets[number + 1]].tobytes())
        if holds(query, subject(title)):
            score *= 1 + _TITLE_BONUS
        return Passage(text, title, id, score, metadata=metadata)


def _build(folder: Path, corpus: Path, files: list[Path]) -> None:
    vocabulary: dict[str, int] = {}
    documents, offsets = [], [0]
    with (folder / "passages.jsonl").open("wb") as out:
        for passage in (passage for file in files for passage in read_passages(file, corpus)):
            offsets.append(
                offsets[-1] + out.write(json_line([passage.text, passage.title, passage.id, passage.metadata]))
            )
            documents.append([vocabulary.setdefault(stem, len(vocabulary)) for stem in stems(passage.whole)])
    if not vocabulary:
        raise InputError(f"the corpus {corpus} is empty: it holds no text in .md, .txt or .jsonl files")
    index = bm25s.BM25()
    index.index(bm25s.tokenization.Tokenized(documents, vocabulary), show_progress=False)
    index.save(folder, show_progress=False)
    np.save(folder / "offsets.npy", np.array(offsets))
    for stale in folder.parent.glob("[!.]*"):  # earlier states of this corpus
        shutil.rmtree(stale, ignore_errors=True)
