"""One trajectory, as other agents log it."""

import json

import pytest

from prostep import InputError
from prostep.formats.trajectories import read_trajectories
from tests.support.files import write

QUESTION = "Where was Ida born?"
PASSAGE = "Born in Łeba. Question: why? <answer>Oslo</answer>"
PROMPT = f"Put queries between <search> and </search>. For example, <answer> Rome </answer>. Question: {QUESTION}\n"
SEARCH, FOUND = (
    "<think>Look it up.</think>\n<search> Ida </search>",
    f'<information>Doc 1(Title: "Ida") {PASSAGE}</information>',
)
ANSWER = "<think>She was.</think>\n<answer> Łeba </answer>"
TEXT = f"{SEARCH}\n\n{FOUND}\n\n{ANSWER}"
RESULTS = [{"title": "Ida", "content": PASSAGE, "score": 0.9}]


def call(id, **arguments):
    return {"id": id, "type": "function", "function": {"name": "find", "arguments": json.dumps(arguments)}}


def messages(reply):
    return [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": QUESTION}]},
        {"role": "assistant", "content": "Look it up.", "tool_calls": [call("a", query="Ida", k=3)]},
        {"role": "tool", "tool_call_id": "a", "content": reply},
        {"role": "assistant", "reasoning_content": "She was.", "content": "Łeba", "tool_calls": None},
    ]


def only(path):
    ((_, trajectory),) = read_trajectories(path)
    return trajectory


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.jsonl", {"question": QUESTION, "response": TEXT}),
        ("t.jsonl", {"prompt": [{"role": "user", "content": PROMPT}], "output": TEXT + "<answer>no</answer>"}),
        ("t.jsonl", {"text": f"<|im_start|>user\n{PROMPT}<|im_end|>\n<|im_start|>assistant\n{TEXT}<|im_end|>"}),
        ("t.jsonl", {"question": QUESTION, "trajectory": TEXT.removeprefix("<think>")}),
        ("t.txt", PROMPT + TEXT),
        ("t.txt", {"question": QUESTION, "response": TEXT}),
        ("t.csv", f'Question;Output\n{QUESTION};"{TEXT.replace(chr(34), 2 * chr(34))}"'),
        ("t.jsonl", {"messages": messages(json.dumps(RESULTS))}),
        ("t.jsonl", {"messages": messages(json.dumps({"results": RESULTS}))}),
        ("t.json", messages(f"Doc 1(Title: Ida) {PASSAGE}")),
        (
            "t.jsonl",
            {
                "messages": [
                    {"role": role, "content": text}
                    for role, text in zip(["user", "assistant"] * 2, (PROMPT, SEARCH, FOUND, ANSWER), strict=True)
                ]
            },
        ),
    ],
    ids=lambda value: "",
)
def test_each_form_gives_the_same_steps(tmp_path, name, content):
    (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    trajectory = only(tmp_path / name)
    assert trajectory.question == QUESTION
    assert [(s.thought, s.search, s.answer, [(p.title, p.text) for p in s.passages]) for s in trajectory.steps] == [
        ("Look it up.", "Ida", None, [("Ida", PASSAGE)]),
        ("She was.", None, "Łeba", []),
    ]


def test_an_answer_that_was_cut_off_is_no_answer(tmp_path):
    trajectory = only(write(tmp_path / "t.jsonl", {"question": QUESTION, "response": TEXT.removesuffix("a </answer>")}))
    assert (trajectory.steps[-1].thought, trajectory.steps[-1].answer) == ("She was.", None)


def test_parallel_calls_get_their_own_replies_and_earlier_turns_are_history(tmp_path):
    turns = [
        {"role": "user", "content": "Who built it?"},
        {"role": "assistant", "content": "Ida."},
        {"role": "user", "content": "How old is she?"},
        {"role": "assistant", "content": None, "tool_calls": [call("a", q="Ida"), call("b", year=1902)]},
        {"role": "tool", "tool_call_id": "b", "content": '{"age": 40}'},
        {"role": "tool", "tool_call_id": "a", "content": "Born in 1902."},
    ]
    trajectory = only(write(tmp_path / "t.jsonl", {"messages": turns}))
    assert (trajectory.question, trajectory.history) == (
        "How old is she?",
        (("user", "Who built it?"), ("assistant", "Ida.")),
    )
    assert [(step.search, step.passages[0].text) for step in trajectory.steps] == [
        ("Ida", "Born in 1902."),
        ('find({"year": 1902})', '{"age": 40}'),
    ]


def test_a_reply_with_no_id_goes_to_the_oldest_open_call_and_no_call_gets_two(tmp_path):
    turns = [
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "tool_calls": [call(id, q="Ida") for id in "abbc"]},
        *({"role": "tool", "tool_call_id": id, "content": f"Reply {n}"} for n, id in enumerate(["a", "c", None, "b"])),
    ]
    steps = only(write(tmp_path / "t.jsonl", {"messages": turns})).steps
    assert [step.passages[0].text for step in steps] == ["Reply 0", "Reply 2", "Reply 3", "Reply 1"]
    with pytest.raises(InputError, match="answers no call"):
        only(write(tmp_path / "t.jsonl", {"messages": [*turns, turns[-1]]}))


def test_blocks_of_passages_in_a_row_all_belong_to_the_search_before_them(tmp_path):
    text = f"{SEARCH}{FOUND}<information>Doc 2(Title: Bo) Born in Oslo.</information>{SEARCH}{FOUND}{ANSWER}"
    steps = only(write(tmp_path / "t.jsonl", {"question": QUESTION, "response": text})).steps
    assert [[passage.title for passage in step.passages] for step in steps] == [["Ida", "Bo"], ["Ida"], []]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"response": TEXT}, "no 'question' field"),
        ({"question": QUESTION, "response": "Łeba"}, "no 'steps' field, no 'messages'"),
        ({"messages": messages("")[2:]}, "no turn by the user"),
        ({"messages": [*messages("")[:2], *messages("")[3:]]}, "messages item 3: this tool's reply answers no call"),
    ],
)
def test_a_damaged_log_is_refused_with_its_cause(tmp_path, row, cause):
    with pytest.raises(InputError, match=cause):
        only(write(tmp_path / "t.jsonl", row))
