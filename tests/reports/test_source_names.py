import pytest

from prostep import Passage, Result
from prostep.results.source_names import source_name, with_source_list


@pytest.mark.parametrize(
    ("title", "metadata", "name"),
    [
        ("", {}, "p1"),
        (" ", {"file_name": None, "source": "", "page_label": None}, "p1"),
        ("Pump\nmanual", {"file_name": "pump.pdf"}, "Pump manual"),
        ("Pump manual", {"page_label": "iv"}, "Pump manual, page iv"),
        ("", {"file_name": "pump.pdf", "source": "share", "page_label": 4}, "pump.pdf, page 4"),
        ("", {"page_label": "4"}, "page 4"),
        ("", {"source": "pumps/README.md", "page": 0}, "pumps/README.md"),
        ("", {"source": "/srv/files/pump.pdf"}, "pump.pdf"),
        ("", {"file_path": r"C:\Files\pump.pdf"}, "pump.pdf"),
        ("", {"source": "https://me:pw@wiki.example/pump?sig=abc"}, "https://***@wiki.example/pump?sig=***"),
        ("", {"source": "x" * 5000, "page_label": "4"}, "x" * 200 + ", page 4"),
    ],
)
def test_a_source_has_the_best_name_that_its_metadata_gives(title, metadata, name):
    assert source_name(Passage("text", title, "p1", metadata=metadata)) == name


@pytest.mark.parametrize(("answer", "listed"), [("Yes [2].", "\n\nSources:\n[2] Valve"), ("Yes.", "")])
def test_only_the_sources_that_the_text_cites_are_listed(answer, listed):
    result = Result("Is it?", "verified", answer=answer, sources=(Passage("a", "Pump"), Passage("b", "Valve")))
    assert with_source_list(result) == answer + listed
