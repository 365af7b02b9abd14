import pytest

from prostep.models.chat.base import ChatReply
from prostep.models.chat.retry import Unreadable
from prostep.policies.parsing import read_step


@pytest.mark.parametrize(
    "text",
    [
        "<thought>Ida built it.</thought><search>Ida's birthplace</search>",
        "```xml\n<thought>Ida built it.</thought>\n<search>Ida's birthplace</search>\n```",
        "<THOUGHT>Ida built it.</Thought> <Search>Ida's birthplace</SEARCH>",
        "Sure! Here you go:\n<thought>Ida built it.</thought>\nNext, <search>Ida's birthplace</search> Anything else?",
        "<think>Ida built it.</think><search>Ida's birthplace",  # the server stripped the tag that it stopped at
        "<thought>Ida built it.</thought><search>Ida's birthplace</search\n",
        "Ida built it.</think><search>Ida's birthplace</search>",  # the chat template opened the thought
        "<thought>Ida built it.</thought><search>Ida's birthplace</search><documents>x</documents><answer>x</answer>",
    ],
)
def test_a_step_is_read_however_it_is_wrapped(text):
    step = read_step(ChatReply(text))
    assert (step.thought, step.search, step.answer) == ("Ida built it.", "Ida's birthplace", None)


@pytest.mark.parametrize(
    "text",
    [
        "<thought>I could write <answer>Oslo</answer>, but no.</thought><search>Ida</search>",
        "I could write <answer>Oslo</answer>, but no.</think><search>Ida</search>",
        "I will not use <answer> yet. <search>Ida</search>",
    ],
)
def test_a_quoted_action_is_not_the_action(text):
    step = read_step(ChatReply(text))
    assert (step.search, step.answer) == ("Ida", None)


@pytest.mark.parametrize("answer", ["None", "No", "0", "Nonesuch Records", "Łódź", "東京", "C++ <vector>"])
def test_an_odd_answer_is_an_ordinary_answer(answer):
    assert read_step(ChatReply(f"<answer>{answer}</answer>")).answer == answer


@pytest.mark.parametrize(
    "reply",
    [
        ChatReply(""),
        ChatReply("It is Oslo, I think."),
        ChatReply("<think>Let me see.</think>"),
        ChatReply("<answer> </answer>"),
        ChatReply("<documents>Doc 1 Oslo</documents><answer>Oslo</answer>"),
        ChatReply("<thought>Ida built it.</thought><search>Ida's birth", cut_off=True),
        ChatReply("<answer>Łe", cut_off=True),
        ChatReply("<think>Perhaps <answer>Oslo</answer>, or", cut_off=True),
    ],
)
def test_a_reply_with_no_whole_action_is_unreadable(reply):
    with pytest.raises(Unreadable):
        read_step(reply)


def test_a_step_that_was_held_to_the_schema_is_read_and_its_text_stays_text():
    step = read_step(ChatReply('{"thought": "So.", "action": "answer", "text": "Type <search>x</search>."}'))
    assert (step.thought, step.search, step.answer) == ("So.", None, "Type <search>x</search>.")


@pytest.mark.parametrize("text", ['{"thought": "", "action": "answer", "text": ""}', '{"action": "ans', "[" * 2000])
def test_json_that_holds_no_step_is_unreadable(text):
    with pytest.raises(Unreadable):
        read_step(ChatReply(text))
