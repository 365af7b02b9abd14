"""The report of `prostep eval`, in Chromium."""

import re
import sys

import pytest
from playwright.sync_api import expect

from prostep.cli import main
from prostep.evaluation.metrics import EvalRun
from prostep.evaluation.summary import Summary
from prostep.reports.conclusions import comparisons
from tests.support import bridge
from tests.support.files import write

MARKUP = "</script><img src=x.png onerror=alert(1)>"
# The gold, and the answers of tree and one_shot. None declines.
CASES = [
    ("Łeba", "Łeba", "Łeba"),
    ("Łeba", "Łeba", "Oslo"),
    (MARKUP, "Oslo", "Oslo"),
    ("Łeba", "Oslo", "Rome"),
    (None, None, None),
    (None, None, "Oslo"),
    ("Łeba", "Łeba", "Łeba"),
]


@pytest.fixture
def report(tab, tmp_path, server, monkeypatch):
    def script(asked):
        if asked.is_judge:
            return bridge.GOOD
        answer = CASES[int(re.search(r"take (\d)", asked.prompt)[1])][1 + ("No more searches" in asked.prompt)]
        return f"<answer>{answer}</answer>" if answer else "<decline>The documents do not say.</decline>"

    monkeypatch.setitem(sys.modules, "codecarbon", None)
    server.script = script
    rows = ({"question": f"Where was Ida Varnek born, take {n}?", "answer": case[0]} for n, case in enumerate(CASES))
    flags = f"--retriever tests.support.bridge:retriever --model m --base-url {server.url} --strategy tree"
    command = ["eval", str(write(tmp_path / "q.jsonl", *rows)), *flags.split(), "--strategy", "one_shot"]
    assert main([*command, "--out", str(tmp_path)]) == 0
    tab.goto((tmp_path / "report.html").as_uri())
    return tab


def test_wrong_and_differing_answers_are_found_side_by_side_with_the_gold(report):
    def shown(outcome, run=""):
        report.get_by_label("Outcome").select_option(outcome)
        report.get_by_label("Run").select_option(run)
        return "".join(question[-2] for question in report.locator(".question").all_text_contents())

    assert [shown(outcome) for outcome in ("wrong", "right", "differ", "split")] == ["1235", "01456", "135", "15"]
    assert shown("wrong", "tree") == "23"
    report.reload()
    expect(report.locator(".gold")).to_have_text([f"Gold {MARKUP}", "Gold Łeba"])
    expect(report.locator("#r4 .reply")).to_have_text(["Oslo", "Rome"])
    left, right = (reply.bounding_box() for reply in report.locator("#r4 .reply").all())
    assert (left["y"], left["x"] < right["x"]) == (right["y"], True)


def test_the_figures_have_a_conclusion_and_plots_and_fit_a_phone(report):
    expect(report.locator("thead")).to_contain_text("one_shot − tree")
    for name in ("Risk against coverage", "Quality against cost"):
        expect(report.get_by_role("img", name=name).locator("circle")).to_have_count(2)
    report.set_viewport_size({"width": 360, "height": 700})
    expect(report.get_by_text("The difference in F1 between one_shot and tree, -20.0")).to_be_in_viewport(ratio=1)
    notes = {"F1": "too few to tell", "answered, %": "within noise", "retrievals a question": "no difference"}
    for name, note in notes.items():
        expect(report.locator(f"tr:has(th:text-is('{name}')) .note")).to_have_text(note)
    expect(report.locator("tr:has-text('model calls') .note")).to_have_text("one_shot is better")
    edges = report.eval_on_selector_all("td", "cells => cells.map((cell) => cell.getBoundingClientRect().right)")
    assert max(edges) <= 360


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ([0] * 8, [1] * 8, "new is better than old on F1, by 100.0 (100.0 to 100.0) over 8 questions."),
        ([1] * 8, [0.5] * 8, "old is better than new on F1, by 50.0 (50.0 to 50.0) over 8 questions."),
        ([0] * 8, [1, 1, *[0] * 6], "may be noise: its interval over 8 questions includes zero."),
        ([0] * 3 + [None] * 9, [1] * 3 + [None] * 9, "may be noise: it rests on only 3 questions."),
        ([1] * 8, [1] * 8, "are level on F1: 0.0 (0.0 to 0.0) over 8 questions."),
    ],
)
def test_a_sentence_says_which_run_is_better_or_that_it_may_be_noise(old, new, said):
    keys = list(map(str, range(len(old))))
    runs = [EvalRun(name, keys, [{"f1": f1} for f1 in scores]) for name, scores in (("old", old), ("new", new))]
    (comparison,) = comparisons(Summary("answers", runs))
    assert comparison.headline.endswith(said)
