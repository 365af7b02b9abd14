import json
import sys
from datetime import date

import pyarrow
import pytest
from pyarrow.parquet import write_table

from prostep import Corpus, InputError, MissingExtraError
from prostep.cli import main
from prostep.retrieval.loaders import read_passages
from tests.support.documents import docx, pdf
from tests.support.files import write
from tests.support.results import branched

pytestmark = pytest.mark.usefixtures("cache")

TEXT = "The café_bar opened in 1902."
HTML = (
    "<title>The Mill</title><style>p {color: red}</style>"
    '<body><script>var x</script><p>The <a href="/a">café_bar</a> <b>opened</b> in 1902.</p></body>'
)


def passages(path):
    return [(item.title, item.text) for item in read_passages(path, path)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(("a.html", HTML.encode(encoding)) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        ("a.HTM", f'<meta charset="iso-8859-1">{HTML}'.encode()),
        ("a.html", f'<meta charset="macintosh">{HTML}'.encode("macintosh")),
        ("a.docx", docx("The Mill", TEXT)),
        ("The_Mill.PDF", pdf(TEXT)),
        ("sphinx.html", f'<h1>The Mill<a class="headerlink" href="#mill">¶</a></h1><p>{TEXT}</p>'.encode()),
        ("a.json", json.dumps({"version": 1, "documents": [{"title": "The Mill", "text": TEXT}]}).encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_form_gives_the_same_passage(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert passages(tmp_path / name) == [("The Mill", TEXT)]


def test_markdown_may_have_front_matter_and_underlined_headings(tmp_path):
    front = "---\ntitle: 'The Mill'\n# draft\n\nowner: Ida\n---\nIt hums.\nIt is old.\n---"
    (tmp_path / "a.md").write_text(f"{front}\n\nStaff\n-----\nBo cooks.\n\nThe Inn\n===\n\nIt shut.")
    assert passages(tmp_path / "a.md") == [
        ("The Mill", front),
        ("The Mill: Staff", "Bo cooks."),
        ("The Inn", "It shut."),
    ]


def test_parquet_gives_its_rows_with_dates_gaps_and_bytes(tmp_path):
    row = {"ID": 1, "title": float("nan"), "Text": TEXT.encode(), "metadata": {"day": date(1902, 3, 4)}, "a": b"\xff"}
    write_table(pyarrow.Table.from_pylist([row]), tmp_path / "c.parquet")
    (passage,) = Corpus(tmp_path)("1902")
    assert (passage.id, passage.title, passage.text) == ("1", "", TEXT)
    assert passage.metadata == {"file": "c.parquet", "day": "1902-03-04"}


def test_a_tsv_with_no_quoting_keeps_its_quotes_and_a_cell_may_hold_a_book(tmp_path):
    (tmp_path / "c.tsv").write_text('title\ttext\nA\t"Heron" is a pump.\nB\t"It is 6 ft.\n')
    assert passages(tmp_path / "c.tsv") == [("A", '"Heron" is a pump.'), ("B", '"It is 6 ft.')]
    (tmp_path / "c.csv").write_text("text\n" + "The pump hums. " * 20_000)
    assert sum(text.count("hums") for _, text in passages(tmp_path / "c.csv")) == 20_000


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("tsconfig.json", b'{\n// strict\n"strict": true}', "line"),
        ("log.jsonl", b'{"level": 1}\n{"lev', "line 2: not valid JSON"),
        ("asked.jsonl", b'{"question": "When?", "documents": [{"text": "1902"}]}', "no 'text' field"),
        ("scan.pdf", pdf(), "no text"),
        ("torn.pdf", pdf(TEXT)[:60], "cannot be converted"),
        ("~$draft.docx", b"locked", "cannot be converted"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_gives_no_passage_is_named_and_stops_nothing(tmp_path, caplog, name, content, cause):
    (tmp_path / "a.txt").write_text(TEXT, encoding="utf-8")
    (tmp_path / name).write_bytes(content)
    assert len(Corpus(tmp_path)) == 1
    assert f"{name} ({cause}" in caplog.text


@pytest.mark.parametrize("content", ['{"text": "a"}\n{"text": oops}', '{"text": oops}', '[{"text": "a"}, {"te'])
def test_a_damaged_table_of_passages_stops_the_corpus(tmp_path, content):
    (tmp_path / "a.txt").write_text("Pumps.")
    (tmp_path / "c.json").write_text(content)
    with pytest.raises(InputError, match=r"c.json, line \d: not valid JSON"):
        Corpus(tmp_path)


def test_without_the_extra_a_document_is_skipped_until_it_is_installed(tmp_path, caplog, monkeypatch):
    (tmp_path / "a.txt").write_text("Pumps.")
    (tmp_path / "b.pdf").write_bytes(pdf(TEXT))
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "pypdfium2", None)
        assert (len(Corpus(tmp_path)), "prostep[documents]" in caplog.text) == (1, True)
        with pytest.raises(MissingExtraError):
            Corpus(tmp_path / "b.pdf")
    assert len(Corpus(tmp_path)) == 2


def test_our_own_page_is_no_part_of_a_corpus(tmp_path):
    (tmp_path / "a.txt").write_text("Pumps.")
    assert main(["show", str(write(tmp_path / "r.jsonl", branched().to_dict())), "--out", f"{tmp_path}/p.html"]) == 0
    assert len(Corpus(tmp_path)) == 1
