import pytest
from langchain_core.messages import AIMessage, AIMessageChunk, ChatMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate, PromptTemplate
from langchain_core.runnables import RunnableLambda

from langchain_prostep.inputs import read_input
from prostep import InputError, Source

TURNS = [("user", "Hi"), ("assistant", "Hello")]


@pytest.mark.parametrize(
    ("given", "history"),
    [
        ("Why?", []),
        ({"input": "Why?"}, []),
        ({"question": "Why?", "chat_history": None}, []),
        ({"input": "Why?", "chat_history": [HumanMessage("Hi"), AIMessageChunk("Hello")]}, TURNS),
        ({"question": "Why?", "chat_history": [("human", "Hi"), ("ai", "Hello")]}, TURNS),
        ({"input": [AIMessage("Hello"), HumanMessage("Why?")], "chat_history": [("user", "Hi")]}, TURNS),
        ([SystemMessage("Be brief"), *TURNS, {"role": "user", "content": "Why?"}], [("system", "Be brief"), *TURNS]),
        ([ToolMessage("42", tool_call_id="1"), ChatMessage("Why?", role="user")], [("tool", "42")]),
        ([HumanMessage([{"type": "text", "text": "Why?"}])], []),
        ({"input": "Why?", "question": "Why?", "language": "pl", "purchase_history": ["a pump"]}, []),
        ({"input": "Why?", "chat_history": TURNS, "messages": [HumanMessage("Why?")]}, TURNS),
        (PromptTemplate.from_template("{word}?").invoke("Why"), []),
        ({"input": ChatPromptTemplate([*TURNS, ("user", "{word}?")]).invoke("Why")}, TURNS),
    ],
)
def test_every_form_gives_the_question_and_its_history(given, history):
    assert read_input(given) == ("Why?", history)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"input": "Why?", "history": []}, "'history' would not be read; give the conversation as 'chat_history'"),
        ({"input": "Why?", "chatHistory": TURNS}, "'chatHistory' would not be read"),
        ({"input": "Why?", "earlier": [HumanMessage("Hi")]}, "'earlier' would not be read"),
        ({"input": "Why?", "retriever": RunnableLambda(list)}, "'retriever' would not be searched"),
        ({"input": "Why?", "scope": [Source("wiki", "", None)]}, "'scope' would not be searched"),
        ({"query": "Why?"}, "needs the key 'input' or 'question', and has 'query'"),
        ({}, "and has none"),
        ({"input": "Why?", "question": "How?"}, "'input' and 'question' differ"),
        (7, "the input must be a string, a dict or a list of messages, not int"),
        ({"question": None}, "'question' must be a string or a list of messages, not NoneType"),
        ({"input": "Why?", "chat_history": "Hi"}, "'chat_history' must be a list of messages, not str"),
        ({"input": "Why?", "chat_history": [("Hi", "Hello")]}, "'chat_history' holds .* 'Hi'"),
        ([7], "the input holds something that is not a message"),
        ([], "must end with a human message"),
        (TURNS, "must end with a human message"),
    ],
)
def test_a_bad_input_is_named_in_one_line(given, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read_input(given)
    assert "\n" not in str(caught.value)
