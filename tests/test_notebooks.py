from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parent.parent / "notebooks"
CAUGHT = 'The answer "Harrowdown"'
PRINTS = {
    "langchain": ["Saltmere verified", "Saltmere\n", "no_answer", "No passage was found", "step s2 was", CAUGHT],
    "llama_index": ["Saltmere verified", "Odile Fenmarch\nSaltmere", "no_answer", "False step s2 was", CAUGHT],
}
"""What the text of a notebook tells its reader to expect."""


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs(path, monkeypatch):
    monkeypatch.setenv("PROSTEP_NOTEBOOK_SMALL", "1")
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": FOLDER}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(output.text for output in outputs if output.get("name") == "stdout")
    assert outputs
    assert [text for text in PRINTS.get(path.stem, ()) if text not in printed] == [], printed
