import pytest

from prostep import Corpus, InputError
from tests.support.files import write

pytestmark = pytest.mark.usefixtures("cache")

TEXTS = {
    "doctor": "The physician treats sick children.",
    "part": "Order ZX81 was late.",
    "car": "Cars are parked behind the mill.",
}


@pytest.fixture
def corpus(tmp_path):
    return write(tmp_path / "c.jsonl", *({"id": id, "text": text} for id, text in TEXTS.items()))


def test_dense_finds_other_words_and_hybrid_finds_both(corpus):
    words, meaning, both = (Corpus(corpus, k=2, retrieval=name) for name in ("bm25", "dense", "hybrid"))
    assert words("doctor for ill kids") == []
    assert meaning("doctor for ill kids")[0].id == "doctor"
    assert {passage.id for passage in both("doctor for ill kids, ZX81")} == {"doctor", "part"}
    assert len({words.fingerprint, meaning.fingerprint, both.fingerprint}) == 3  # so no run resumes another's


def test_vectors_are_kept_until_they_are_damaged_or_stale(corpus, cache):
    Corpus(corpus, retrieval="dense")
    (vectors,) = cache.glob("vectors/*/*.npy")
    made = vectors.stat().st_mtime_ns
    Corpus(corpus, retrieval="hybrid")
    assert vectors.stat().st_mtime_ns == made
    vectors.write_bytes(vectors.read_bytes()[:200])
    assert Corpus(corpus, retrieval="dense")("automobiles")[0].id == "car"
    write(corpus, {"id": "bus", "text": "Buses stop here."})
    assert Corpus(corpus, retrieval="dense")("automobiles")[0].id == "bus"
    assert not vectors.exists()


def test_an_unknown_retrieval_is_refused(corpus):
    with pytest.raises(InputError, match="one of bm25, dense, hybrid"):
        Corpus(corpus, retrieval="sparse")
