import pytest
from langchain_core.messages import AIMessage, AIMessageChunk, ChatMessage, HumanMessage, SystemMessage, ToolMessage

from langchain_prostep.inputs import read_input
from prostep import InputError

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
    ],
)
def test_every_form_gives_the_question_and_its_history(given, history):
    assert read_input(given) == ("Why?", history)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"input": "Why?", "history": []}, "unknown input key 'history'"),
        ({"query": "Why?"}, "unknown input key 'query'"),
        ({}, "exactly one of the keys"),
        ({"input": "Why?", "question": "How?"}, "exactly one of the keys"),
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
