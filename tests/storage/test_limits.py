"""Past a stated limit, a file is refused before it can fill the memory."""

import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prostep import InputError
from prostep.storage.rows import read_rows
from prostep.storage.text_files import MAX_FILE_BYTES, MAX_ROW
from tests.support.documents import docx
from tests.support.processes import start

CAP = "import resource; resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))"


def test_each_limit_holds_under_a_memory_cap(tmp_path, cache, server, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("only Linux enforces the cap")
    long = "word " * (MAX_ROW // 2)
    contents = {
        "huge.jsonl": (b"", "limit of 1024 MB"),
        "row.json": (f'[{{"text": "{long}"}}]'.encode(), "line 1, item 1: longer than the limit"),
        "cell.csv": (f"text\n{long}".encode(), "line 2: longer than the limit"),
        "deep.jsonl": (b'{"text": "a", "metadata": ' + b"[" * 10**6, "nested deeper"),
        "title.jsonl": (json.dumps({"text": "a", "title": long[:5000]}).encode(), "the limit is 4,000"),
        "page.html": (long.encode(), "limit of 16 MB"),
        "bomb.docx": (docx("", long * 2), "unpacks to more than the limit of 40 MB"),
    }
    for name, (content, _) in contents.items():
        (tmp_path / name).write_bytes(content)
    with (tmp_path / "huge.jsonl").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each thread reserves address space
    *others, last = (
        ["ask", "Who?", "--model", "m", "--base-url", server.url, "--corpus", f"{tmp_path}/{n}"] for n in contents
    )
    errors = start(
        "prostep", *last, first=f"{CAP}; from prostep.cli import main; [*map(main, {others})]"
    ).communicate()[1]
    assert all(cause in line for line, (_, cause) in zip(errors.splitlines(), contents.values(), strict=True)), errors


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.text(max_size=3), min_size=1, max_size=40), st.sampled_from([None, 2]), st.booleans())
def test_the_sliding_window_reads_what_the_json_module_does(tmp_path_factory, texts, indent, as_array):
    rows, path = [{"a": text, "b": 1.5} for text in texts], tmp_path_factory.getbasetemp() / "window.json"
    text = "\n".join(json.dumps(value, indent=indent) for value in ([rows] if as_array else rows))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("prostep.storage.rows.MAX_ROW", 80)
        path.write_text(text)
        assert [row.fields for row in read_rows(path)] == rows
        path.write_text(text + "\n   oops")
        with pytest.raises(InputError, match=rf"line {len(text.splitlines()) + 1}: .* column 4"):
            list(read_rows(path))
