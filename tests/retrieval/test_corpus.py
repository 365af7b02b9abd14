import os

import pytest

from prostep import Corpus
from prostep.retrieval.readers.chunking import PASSAGE_CHARACTERS
from tests.support.files import write
from tests.support.processes import kill_when, start

pytestmark = pytest.mark.usefixtures("cache")


def test_a_long_file_is_split_under_its_headings(tmp_path):
    filler = "The pump hums all day. " * 100
    (tmp_path / "Pump.MD").write_text(f"# Pump\n{filler}\n## Seals\n{filler}Seals last nine weeks.")
    best = Corpus(tmp_path)("how many weeks")[0]
    assert (best.title, best.metadata) == ("Pump: Seals", {"file": "Pump.MD", "anchor": "seals"})
    assert best.text.endswith("nine weeks.")
    assert len(best.text) <= PASSAGE_CHARACTERS


@pytest.mark.parametrize(
    ("query", "id"), [("lodz", "pl"), ("Łódź", "pl"), ("東京", "jp"), ("birth of Ida Varnek", "ida")]
)
def test_accents_ideographs_and_titles_are_matched(tmp_path, query, id):
    rows = {"pl": ("", "Łódź is a city."), "jp": ("", "首都は東京です。"), "ida": ("Ida Varnek", "She came in 1902.")}
    rows["stub"] = "Births", "Birth of Ida, birth of Varnek."
    rows |= {str(n): ("", "A birth.") for n in range(5)}
    corpus = write(
        tmp_path / "c.jsonl", *({"id": id, "title": title, "text": text} for id, (title, text) in rows.items())
    )
    assert Corpus(corpus)(query)[0].id == id


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("ポンプ", "このポンプはまいにちうごきます。"),
        ("ﾎﾟﾝﾌﾟ", "このポンプはまいにちうごきます。"),
        ("まいにち", "このポンプはまいにちうごきます。"),
        ("펌프", "펌프는 매일 작동합니다."),
        ("물", "물을 마십니다."),
        ("ทำงาน", "ปั๊มทำงานทุกวัน"),
        ("heron", "Heronポンプです。"),
        ("水", "这台水泵很好。"),
    ],
)
def test_a_word_is_found_in_a_script_without_spaces(tmp_path, query, text):
    others = ["あのえきはとおいです。", "서울은 큽니다.", "แมวกินปลา", "谁在睡觉？"]
    corpus = Corpus(write(tmp_path / "c.jsonl", *({"text": item} for item in (*others, text))))
    assert [passage.text for passage in corpus(query)] == [text]


@pytest.mark.parametrize(
    ("query", "file"),
    [
        ("Can you tell me if I should drain my pump?", "drain.txt"),
        ("please, i want to know about draining", "drain.txt"),
        ("May deliveries", "may.txt"),
        ("US deliveries", "us.txt"),
        ("can you tell me", "chat.txt"),
    ],
)
def test_words_of_asking_are_not_searched_for_unless_they_are_names_or_all_there_is(tmp_path, query, file):
    (tmp_path / "chat.txt").write_text("Can you tell me if I should? Please, I want to know about my options.")
    (tmp_path / "drain.txt").write_text("Drain the pump before winter.")
    (tmp_path / "may.txt").write_text("Deliveries stop in May.")
    (tmp_path / "us.txt").write_text("Deliveries reach the US.")
    assert Corpus(tmp_path)(query)[0].metadata["file"] == file


def test_a_query_that_shares_no_word_finds_nothing(tmp_path):
    assert Corpus(write(tmp_path / "c.jsonl", {"text": "Pumps."}))("the ?") == []


def test_a_skipped_file_is_named(tmp_path, caplog):
    (tmp_path / "a.txt").write_text("Pumps.")
    (tmp_path / "scan.pdf").write_bytes(b"%PDF")
    assert len(Corpus(tmp_path)) == 1
    assert "scan.pdf" in caplog.text


def test_the_index_is_reused_until_a_file_changes(tmp_path, cache):
    def built():
        (index,) = cache.rglob("passages.jsonl")
        return index.stat().st_mtime_ns

    (note := tmp_path / "price.txt").write_text("The price is 10.")
    Corpus(tmp_path)
    first, times = built(), note.stat()
    assert (Corpus(tmp_path)("price")[0].text, built()) == ("The price is 10.", first)
    note.write_text("The price is 20.")
    os.utime(note, ns=(times.st_atime_ns, times.st_mtime_ns))  # as a copy that keeps times would
    assert Corpus(tmp_path)("price")[0].text == "The price is 20."


def test_a_damaged_index_is_built_again(tmp_path, cache):
    corpus = write(tmp_path / "c.jsonl", {"text": "Pumps."})
    Corpus(corpus)
    next(cache.rglob("offsets.npy")).write_bytes(b"")
    assert Corpus(corpus)("pump")[0].text == "Pumps."


def test_the_cache_outlives_a_kill_and_two_processes_that_fill_it_at_once(tmp_path, cache, server):
    corpus = write(
        tmp_path / "c.jsonl", *({"text": f"Ida Varnek was born in Łeba in {n}."} for n in range(1902, 60_000))
    )
    command = ["ask", "Varnek 1902", "--corpus", corpus, "--model", "scripted", "--base-url", server.url]
    kill_when(start("prostep", *command), lambda: any(cache.rglob("passages.jsonl")))
    assert not any(cache.rglob("corpus.json"))
    for process in [start("prostep", *command) for _ in range(2)]:
        assert process.communicate()[0].startswith("Łeba\nstatus: verified")
    assert len(list(cache.rglob("passages.jsonl"))) == 1
