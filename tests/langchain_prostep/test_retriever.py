import json
import threading
from datetime import date

import numpy as np
import pytest
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda

from langchain_prostep import ProStepRunnable
from prostep import InputError
from tests.support.bridge import BRIDGE, FOUNDER, QUESTION


def ask(search, chat):
    return ProStepRunnable(retriever=RunnableLambda(search), llm=chat).invoke(QUESTION)


def test_context_holds_the_retrievers_own_documents_once_each_and_only_the_cited(chat):
    bridge, founder, other = Document(BRIDGE.text), Document(FOUNDER.text), Document("Herring are smoked.")
    output = ask(lambda query: [founder, bridge] if "Varnek" in query else [bridge, other], chat)
    assert list(map(id, output["context"])) == [id(bridge), id(founder)]
    assert (bridge.id, bridge.metadata) == (None, {})


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({}, ("p1", "", None)),
        ({"id": 0, "title": "Ida", "score": np.float32(0.5), "seen": date(2020, 1, 2)}, ("0", "Ida", 0.5)),
        ({"relevance_score": 0.25, "score": 3}, ("p1", "", 0.25)),
        ({"id": None, "title": None, "score": "3-1"}, ("p1", "", None)),
    ],
)
def test_id_title_and_score_come_from_metadata_and_the_result_is_json(chat, metadata, expected):
    output = ask(lambda query: [Document(FOUNDER.text, metadata=metadata)], chat)
    (source,) = json.loads(json.dumps(output["prostep"]))["sources"]
    assert (source["id"], source["title"], source["score"]) == expected


def test_nothing_found_gives_a_readable_sentence(chat):
    output = ask(lambda query: [], chat)
    assert (output["answer"], output["context"]) == ("No answer was found in the available documents.", [])
    assert output["prostep"]["status"] == "no_answer"


@pytest.mark.parametrize(("found", "cause"), [("text", "not str"), ([(Document("a"), 0.5)], "not of tuple")])
def test_anything_but_documents_is_named(chat, found, cause):
    with pytest.raises(InputError, match=f"must return a list of Documents, {cause}"):
        ask(lambda query: found, chat)


def test_the_retrievers_exception_reaches_the_caller(chat):
    def search(query):
        raise ConnectionError("the index is down")

    with pytest.raises(ConnectionError, match="the index is down"):
        ask(search, chat)


def test_invoke_searches_on_the_callers_thread(retriever, chat):
    threads = set()
    ask(lambda query: threads.add(threading.get_ident()) or retriever.invoke(query), chat)
    assert threads == {threading.get_ident()}
