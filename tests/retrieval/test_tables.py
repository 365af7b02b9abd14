"""Any table is a corpus."""

import json
from datetime import datetime

import openpyxl
import pytest

from prostep import Corpus, InputError
from prostep.formats.questions import Question, read_questions
from tests.support.documents import passages_of, saved, texts_of
from tests.support.files import write

pytestmark = pytest.mark.usefixtures("cache")

FAQ = [{"Question": "Can I pay later?", "Answer": "Yes, in May."}, {"Question": "Who cooks?", "Answer": "Bo."}]


def workbook(*rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    return book


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("faq.csv", 'Question,Answer\nCan I pay later?,"Yes, in May."\nWho cooks?,Bo.'),
        ("faq.csv", "sep=;\r\nQuestion;Answer;\r\nCan I pay later?;Yes, in May.;\r\n;;\r\nWho cooks?;Bo.;"),
        ("faq.csv", ',Question,Answer\n0,Can I pay later?,"Yes, in May."\n1,Who cooks?,Bo.'),
        ("faq.tsv", "Question\tAnswer\nCan I pay later?\tYes, in May.\nWho cooks?\tBo.".encode("utf-16")),
        ("faq.json", json.dumps(FAQ)),
        ("faq.json", json.dumps({name: {n: row[name] for n, row in enumerate(FAQ)} for name in FAQ[0]})),
        ("faq.xlsx", saved(workbook([], [None, *FAQ[0]], *([None, *row.values()] for row in FAQ)))),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 10 else "",
)
def test_a_row_with_no_text_column_is_its_columns_with_their_names(tmp_path, name, content):
    passages_of(tmp_path / name, content)
    assert [(item.title, item.text) for item in Corpus(tmp_path)] == [
        ("faq: Can I pay later?", "Question: Can I pay later?\nAnswer: Yes, in May."),
        ("faq: Who cooks?", "Question: Who cooks?\nAnswer: Bo."),
    ]


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("id,name,text,price\n7,Heron,A pump.,45", ["A pump.\nname: Heron\nprice: 45"]),
        ("text,content\nA pump.,Oil\nA mill.,Heron: A mill.", ["A pump.\ncontent: Oil", "A mill."]),
        ("id,name,text,price\n7,Heron,,45", ["name: Heron\nprice: 45"]),
        (
            "Field,Type\nage,int\nbio,text\nx,int",
            ["Field: age\nType: int", "Field: bio\nType: text", "Field: x\nType: int"],
        ),
        ("In euros\n\nItem;Price\nHeron;4,50", ["In euros\nItem: Heron\nPrice: 4,50"]),
        ("Site,2023,2024\nOslo,1,2", ["Site: Oslo\n2023: 1\n2024: 2"]),
        ("Site,2023,,2024\n,Q1,Q2,Q1\nOslo,1,2,3", ["Site: Oslo\n2023 Q1: 1\n2023 Q2: 2\n2024 Q1: 3"]),
        ("Item,Weight\n,kg\nHeron,4", ["Item: Heron\nWeight (kg): 4"]),
        ("Site,2024-01\nOslo,1", ["Site: Oslo\n2024-01: 1"]),
        ("Heron,45\nEgret,50", ["Column 1: Heron\nColumn 2: 45", "Column 1: Egret\nColumn 2: 50"]),
        ("Item,Size,Size\nHeron,1,2", ["Item: Heron\nSize: 1\nSize (2): 2"]),
        ("Rule\nWash, then dry.\nShut it.", ["Rule: Wash, then dry.", "Rule: Shut it."]),
        ("User,Password,API key\nbo,hunter2,abc", ["User: bo"]),
        (
            "Plan,Price per token,Needs password\nPro,0.02,Yes",
            ["Plan: Pro\nPrice per token: 0.02\nNeeds password: Yes"],
        ),
        ('Attack vector,embedding\nNetwork,"[0.1, -2e-05]"', ["Attack vector: Network"]),
        ("Unnamed: 0,Item,Unnamed: 2\n0,Heron,45", ["Item: Heron\nUnnamed: 2: 45"]),
        ('Question,Answer\nWhich?,"[1.10, 1,000]"', ["Question: Which?\nAnswer: [1.10, 1,000]"]),
    ],
)
def test_each_column_reaches_the_passage_under_its_own_name(tmp_path, content, texts):
    assert texts_of(tmp_path / "c.csv", content) == texts


def test_a_column_of_answers_is_hidden_only_beside_a_question(tmp_path):
    assert texts_of(tmp_path / "a.csv", "text,answers\nA poll,42") == ["A poll\nanswers: 42"]
    assert texts_of(tmp_path / "b.csv", "text,question,answers\nA poll,When?,1902") == ["A poll\nquestion: When?"]


def test_a_row_keeps_its_id_and_title_and_leaves_out_its_embedding(tmp_path):
    rows = {"id": "a", "title": "Heron", "text": "A pump.", "values": [0.5] * 99}, {"text": "A mill."}
    assert [(item.id, item.title, item.text) for item in passages_of(write(tmp_path / "c.jsonl", *rows))] == [
        ("a", "Heron", "A pump."),
        ("c.jsonl:2", "", "A mill."),
    ]


def test_a_json_row_with_no_text_is_skipped_and_named(tmp_path, caplog):
    write(tmp_path / "c.jsonl", {"text": "A pump."}, {"title": "Lost"}, {"text": "A mill."})
    assert [item.id for item in Corpus(tmp_path)] == ["c.jsonl:1", "c.jsonl:3"]
    assert "c.jsonl, line 2 (no text)" in caplog.text


def test_a_sheet_has_its_title_its_merged_cells_and_its_second_table(tmp_path):
    rows = [["In tonnes"], [], ["Site", 2023], [None, "Q1", "Q2"], ["Oslo", 1, 2], [None, 3, 4]]
    book = workbook(*rows, [], ["Cook", "Age"], ["Bo", 40], merged=["A1:C1", "A3:A4", "B3:C3", "A5:A6"])
    book.active.title = "Sales"
    hidden = book.create_sheet("Old")
    hidden.append(["Private"])
    hidden.sheet_state = "hidden"
    first, second, cook = passages_of(tmp_path / "b.xlsx", saved(book))
    assert (first.id, first.title) == ("b.xlsx:Sales:5", "Sales: Oslo")
    assert first.metadata == {"file": "b.xlsx", "sheet": "Sales", "row": 5}
    assert (second.text, cook.text) == ("In tonnes\nSite: Oslo\n2023 Q1: 3\n2023 Q2: 4", "Cook: Bo\nAge: 40")


def test_a_cell_reads_as_the_sheet_shows_it(tmp_path):
    cells = [
        (0.07, "0%", "7%"),
        (4.5, '"$"#,##0.00', "$4.50"),
        (1200, "#,##0\\ [$€-407]", "1200 €"),
        (45, '_("$"* #,##0_);_("$"* \\(#,##0\\)', "$45"),
        (3, '0 "kg"', "3 kg"),
        (4000, '0,"k"', "4000"),
        (501, "00000", "00501"),
        (21341234, "00000\\-0000", "02134-1234"),
        (2.5, 'General" kg"', "2.5 kg"),
        (0.1 + 0.2, "General", "0.3"),
        (datetime(2024, 2, 1), "dd/mm/yyyy", "2024-02-01"),
        (True, "General", "yes"),
    ]
    book = workbook(["Item", "Value"], *(["a", value] for value, _, _ in cells))
    for row, (_, number_format, _) in enumerate(cells, 2):
        book.active.cell(row, 2).number_format = number_format
    assert texts_of(tmp_path / "b.xlsx", saved(book)) == [f"Item: a\nValue: {shown}" for _, _, shown in cells]


def test_a_workbook_may_hold_questions(tmp_path):
    (tmp_path / "q.xlsx").write_bytes(saved(workbook(["Question"], ["ID", "Question", "Answer"], [7, "When?", 1902])))
    assert read_questions(tmp_path / "q.xlsx") == [Question("When?", "7", ("1902",))]


def test_a_workbook_with_too_many_cells_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("prostep.storage.workbooks.MAX_CELLS", 100)
    with pytest.raises(InputError, match=r"b\.xlsx: more than the limit of 100 cells"):
        passages_of(tmp_path / "b.xlsx", saved(workbook(["a"], merged=["A1:Z9"])))


def test_a_column_of_secrets_is_named(tmp_path, caplog):
    assert texts_of(tmp_path / "c.csv", "Name,Credentials\nBo,PhD") == ["Name: Bo"]
    assert "secrets under Credentials in c.csv" in caplog.text


@pytest.mark.parametrize(("filtered", "items"), [(False, ["Heron", "Ibis"]), (True, ["Heron", "Egret", "Ibis"])])
def test_what_a_sheet_hides_is_left_out_unless_a_filter_or_a_group_hid_it(tmp_path, filtered, items):
    book = workbook(["Item", "Cost", "Price"], *([item, 7, 45] for item in ("Heron", "Egret", "Ibis")))
    sheet = book.active
    sheet["A2"].comment = openpyxl.comments.Comment("Private", "Bo")
    sheet.column_dimensions["B"].hidden = sheet.row_dimensions[3].hidden = True
    sheet.row_dimensions.group(4, 4, hidden=True)
    if filtered:
        sheet.auto_filter.ref = "A1:C4"
        sheet.auto_filter.add_filter_column(0, ["Heron", "Ibis"])
    assert texts_of(tmp_path / "b.xlsx", saved(book)) == [f"Item: {item}\nPrice: 45" for item in items]


def test_a_formula_with_no_saved_value_is_named(tmp_path, caplog):
    assert texts_of(tmp_path / "b.xlsx", saved(workbook(["Item", "Price"], ["Heron", "=1+1"]))) == ["Item: Heron"]
    assert "sheet Sheet: formulas have no saved value" in caplog.text
