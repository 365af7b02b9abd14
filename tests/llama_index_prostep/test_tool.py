import asyncio

import pytest
from llama_index.core import SimpleDirectoryReader
from llama_index.core.schema import NodeWithScore

from llama_index_prostep import ProStepQueryEngine
from tests.llama_index_prostep.parts import Finder, scored
from tests.support.bridge import ANSWER, FOUNDER, QUESTION, script

CITED = "Ida Varnek was born in Łeba in 1902 [1].\n\nSources:\n[1] "


@pytest.fixture
def tool(llm, server):
    server.script = lambda asked: script(asked).replace(f">{ANSWER}<", f">{FOUNDER.text}<")
    return lambda node, **settings: ProStepQueryEngine(Finder(lambda query: [node]), llm, **settings).as_tool()


@pytest.mark.parametrize("streaming", [False, True])
def test_the_text_ends_with_the_files_that_it_cites(tool, tmp_path, streaming):
    (tmp_path / "founders.txt").write_text(FOUNDER.text, encoding="utf-8")
    (document,) = SimpleDirectoryReader(input_files=[tmp_path / "founders.txt"]).load_data()
    citing = tool(NodeWithScore(node=document), streaming=streaming)
    for output in (citing.call(QUESTION), asyncio.run(citing.acall(input=QUESTION))):
        assert output.content == f"{CITED}founders.txt"
        assert output.raw_output.source_nodes[0].node is document


def test_a_name_that_the_node_hides_from_models_is_not_given_to_the_agent(tool):
    metadata = {"file_name": "layoffs.pdf", "page_label": "4"}
    node = scored("founder", FOUNDER.text, metadata=metadata, excluded_llm_metadata_keys=["file_name"])
    assert tool(node).call(QUESTION).content == f"{CITED}page 4"
