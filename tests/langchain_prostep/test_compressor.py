import asyncio

import pytest
from langchain_core.documents import Document
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from pydantic import ValidationError

from langchain_prostep import StepVerifierCompressor
from prostep import InputError
from tests.support.bridge import BRIDGE, FOUNDER, QUESTION

DOCUMENTS = [Document(BRIDGE.text, metadata={"title": 7}), Document("Quinces."), Document(""), Document(FOUNDER.text)]


@pytest.mark.parametrize("awaits", [False, True])
def test_it_keeps_the_retrievers_own_documents_in_order_and_reports_its_calls(chat, server, awaits):
    server.script = lambda asked: f"Critique: Read.\nLabel: {int('Quinces' not in asked.prompt)}"
    compressor, collector = StepVerifierCompressor(llm=chat), RunCollectorCallbackHandler()
    given = DOCUMENTS, QUESTION, [collector]
    kept = asyncio.run(compressor.acompress_documents(*given)) if awaits else compressor.compress_documents(*given)
    assert list(map(id, kept)) == [id(DOCUMENTS[n]) for n in (0, 2, 3)]
    assert [run.tags for run in collector.traced_runs] == [["nostream"]] * 3


def test_a_wrong_keyword_or_argument_is_named(chat):
    with pytest.raises(ValidationError, match="verifer"):
        StepVerifierCompressor(verifer="cpu")
    with pytest.raises(InputError, match="llm must be a chat model, not str"):
        StepVerifierCompressor(llm="gpt")
    with pytest.raises(InputError, match="documents must be a list of Documents"):
        StepVerifierCompressor(llm=chat).compress_documents([BRIDGE.text], QUESTION)
    with pytest.raises(InputError, match="give query"):
        StepVerifierCompressor(llm=chat).compress_documents(DOCUMENTS, " ")
