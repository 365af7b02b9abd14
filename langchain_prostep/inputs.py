"""Read a question and its history from the inputs that LangChain chains take."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, SystemMessage
from langchain_core.messages.utils import MessageLikeRepresentation, convert_to_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable
from pydantic.json_schema import SkipJsonSchema

from prostep.errors import InputError
from prostep.retrieval.sources import Source
from prostep.schema.steps import Message

Input = str | Mapping[str, Any] | Sequence[MessageLikeRepresentation] | SkipJsonSchema[PromptValue]

_QUESTION_KEYS = ("input", "question")
_HISTORY_LOOKALIKES = ("history", "chathistory", "messages")
_ROLES = {HumanMessage: "user", AIMessage: "assistant", SystemMessage: "system"}


def read_input(input: Input) -> tuple[str, list[Message]]:
    """Return the question and the turns before it, from a string, a prompt, a list of messages or a dict."""
    if not isinstance(input, Mapping):
        return _conversation(input, "the input", "a string, a dict or a list of messages")
    keys = [key for key in _QUESTION_KEYS if key in input]
    if not keys:
        given = ", ".join(map(repr, input)) or "none"
        raise InputError(f"the input needs the key 'input' or 'question', and has {given}")
    if len(keys) > 1 and input["input"] != input["question"]:
        raise InputError("the input's 'input' and 'question' differ; give only one")
    _check_extra_keys(input)
    question, turns = _conversation(input[keys[0]], repr(keys[0]), "a string or a list of messages")
    history = input.get("chat_history")
    earlier = [] if history is None else _turns(history, "'chat_history'", "a list of messages")
    return question, earlier + turns


def _check_extra_keys(input: Mapping[str, Any]) -> None:
    """Refuse a key that was meant to shape the answer. Any extra key is only passed through, so it would be lost."""
    for key, value in input.items():
        if key in (*_QUESTION_KEYS, "chat_history"):
            continue
        first = value[0] if isinstance(value, list | tuple) and value else value
        if isinstance(first, Runnable | Source):
            raise InputError(f"the input's {key!r} would not be searched; give a request's retriever in the config")
        is_history = isinstance(first, BaseMessage) or str(key).lower().replace("_", "") in _HISTORY_LOOKALIKES
        if is_history and "chat_history" not in input:
            raise InputError(f"the input's {key!r} would not be read; give the conversation as 'chat_history'")


def _conversation(value: Any, name: str, expected: str) -> tuple[str, list[Message]]:
    if isinstance(value, str):
        return value, []
    turns = _turns(value, name, expected)
    if not turns or turns[-1][0] != "user":
        raise InputError(f"{name} must end with a human message, which is the question")
    return turns[-1][1], turns[:-1]


def _turns(value: Any, name: str, expected: str) -> list[Message]:
    return [(role_of(message), str(message.text)) for message in read_messages(value, name, expected)]


def read_messages(value: Any, name: str, expected: str = "a list of messages") -> list[BaseMessage]:
    """Return a prompt's output or a list of message-like values as messages, or raise an error about `name`."""
    if not isinstance(value, list | PromptValue):
        raise InputError(f"{name} must be {expected}, not {type(value).__name__}")
    try:
        return convert_to_messages(value)
    except (NotImplementedError, ValueError) as error:
        raise InputError(f"{name} holds something that is not a message: {str(error).splitlines()[0]}") from error


def role_of(message: BaseMessage) -> str:
    """Return a message's role in the core's words, such as `user` or `assistant`."""
    if isinstance(message, ChatMessage):
        return message.role
    return next((role for kind, role in _ROLES.items() if isinstance(message, kind)), message.type)
