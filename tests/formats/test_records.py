"""Files as people save them."""

import csv

import pytest

from prostep import InputError
from prostep.evidence.prompt_text import written_steps
from prostep.formats.labels import read_labels
from prostep.formats.questions import Question, read_questions
from prostep.formats.trajectories import read_trajectories
from prostep.retrieval.loaders import read_passages
from tests.support.files import write

LINE = '{"id": "7", "question": "When did the café open?", "golden_answers": ["1902"]}\n'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(("q.jsonl", LINE.encode(encoding)) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        ("q.JSONL", f"\r\n{LINE}\r\n\r\n".encode()),
        ("q.csv", "id,question,answers,answer\n7,When did the café open?,,1902".encode()),
        ("q.csv", "ID,Question,Golden Answers\n7,When did the café open?,1902".encode()),
        ("q.csv", "Question,,\n,,\nid,question,answer\n7,When did the café open?,1902".encode()),
        ("q.jsonl", LINE.replace("golden_answers", "Golden Answers").encode()),
        ("q.jsonl", LINE.replace('["1902"]', "\"['1902']\"").encode()),
        ("q.json", '{"id": {"0": 7}, "question": {"0": "When did the café open?"}, "answer": {"0": 1902}}'.encode()),
        ("q.json", f"[\n{LINE}]".encode()),
        ("q.json", f'```json\n{{"data": [{LINE}]}}\n```'.encode("utf-16-le")),
        ("q.csv", "```csv\nid,question,answer\n7,When did the café open?,1902\n```\n".encode()),
        ("q.json", '{"id": 7, "question": "When did the café open?", "answers": {"text": ["1902"]}}'.encode()),
        ("q.jsonl", '{"_id": 7, "Question": "When did the café open?", "answer": 1902.0}'.encode()),
        *(
            (
                "q.csv",
                f"My questions\n\nID{gap}Question{gap}Answers\r\n7{gap}When did the café open?{gap}1902\r\n".encode(),
            )
            for gap in ",;\t"
        ),
    ],
)
def test_each_form_gives_the_same_questions(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_questions(tmp_path / name) == [Question("When did the café open?", "7", ("1902",))]


@pytest.mark.parametrize(
    ("cell", "answers"),
    [
        *(
            (cell, ("Łeba", "d'Or"))
            for cell in ("""["Łeba", "d'Or"]""", """['Łeba', "d'Or"]""", """['Łeba'\n "d'Or"]""")
        ),
        ("[1902, 1903]", ("1902", "1903")),
        ("[untitled]", ("[untitled]",)),
    ],
)
def test_a_cell_may_hold_a_list_as_json_python_or_numpy_writes_it(tmp_path, cell, answers):
    with (tmp_path / "q.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["question", "answers", "metadata"], ["[1]", cell, {"gold_ids": ["a"]}]])
    assert read_questions(tmp_path / "q.csv") == [Question("[1]", None, answers, {"gold_ids": ["a"]})]


def test_a_lone_columns_first_cell_is_no_header(tmp_path):
    (tmp_path / "q.csv").write_text("question\nIs it a lookup, query, or scan?")
    assert read_questions(tmp_path / "q.csv") == [Question("Is it a lookup, query, or scan?")]


def test_one_bad_byte_does_not_garble_the_rest_and_is_named(tmp_path, caplog):
    (tmp_path / "q.txt").write_bytes("Łódź?\n".encode() + b"Who\xff?")
    assert [question.text for question in read_questions(tmp_path / "q.txt")] == ["Łódź?", "Who\ufffd?"]
    assert "q.txt, line 2" in caplog.text
    (tmp_path / "q.txt").write_bytes("Wofür „Spaß“?".encode("cp1252"))  # its ß“ is also valid UTF-8
    assert read_questions(tmp_path / "q.txt")[0].text == "Wofür „Spaß“?"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("q.jsonl", LINE + '{"question": oops}', "q.jsonl, line 2: not valid JSON"),
        ("q.jsonl", LINE + '{"title": "a"}', "line 2: no 'question' field"),
        ("q.jsonl", '{"question": ["a"]}', "must be text"),
        pytest.param("q.jsonl", "[" * 100_000, "nested deeper", id="deep"),
        ("q.jsonl", "\n", "holds no questions"),
        ("q.jsonl", "PK\x03\x04\x00\x00", "not a text file"),
        ("q.jsonl", '{"question": "Who?", "answer": {"value": "Ida"}}', "'answer' must be text"),
        ("q.csv", "question,answer,Answer\nWho?,Ida,Bo", "line 1: two columns have the same name, 'answer'"),
        ("q.csv", "id,question\n1,Who, then?", "line 2: more cells than the header"),
    ],
)
def test_a_damaged_file_is_refused_with_its_line_and_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content, encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        read_questions(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.jsonl", '{"id": "1", "title": "Ida", "text": "Born in Łeba."}'),
        ("c.jsonl", '{"_id": 1, "contents": "\\"Ida\\"\\nBorn in Łeba."}'),
        ("c.csv", "Id;Title;Text\n1;Ida;Born in Łeba."),
    ],
)
def test_each_form_gives_the_same_passages(tmp_path, name, content):
    (path := tmp_path / name).write_text(content, encoding="utf-8")
    assert [(item.id, item.title, item.text) for item in read_passages(path, path)] == [("1", "Ida", "Born in Łeba.")]


@pytest.mark.parametrize("step", [{"documents": ["Born in Łeba."]}, {"query": "Ida", "passages": ["Born in Łeba."]}])
def test_another_agents_passages_reach_the_judge(tmp_path, step):
    ((_, trajectory),) = read_trajectories(write(tmp_path / "t.jsonl", {"question": "Where?", "steps": [step]}))
    assert "Born in Łeba." in next(written_steps(trajectory, 1000))


def test_a_step_that_both_searches_and_answers_is_refused(tmp_path):
    path = write(tmp_path / "t.jsonl", {"question": "Where?", "steps": [{"search": "Ida", "answer": "Łeba"}]})
    with pytest.raises(InputError, match="steps item 1: a step has one action"):
        list(read_trajectories(path))


@pytest.mark.parametrize("start", ["1,bad,person", "1.0,BAD,Person", ",bad,person"])
def test_labels_may_be_edited_in_a_spreadsheet(tmp_path, start):
    (tmp_path / "l.csv").write_text(f"format,label,origin,question,steps\n{start},Where?,[{{'answer': 'Oslo'}}]")
    assert [(label.good, label.origin) for label in read_labels([tmp_path / "l.csv"])] == [(False, "person")]
