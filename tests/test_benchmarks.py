"""The benchmarks' plumbing and arithmetic, on scripted models. Their figures are in docs/benchmarks.md."""

import argparse
import shutil
from dataclasses import replace

import pytest

from benchmarks import model_cache
from benchmarks.__main__ import main
from benchmarks.answers import documents, guides, manual, quality
from benchmarks.harness import page, paths, quoting, report, verifiers, versions
from benchmarks.harness.questions import SEEN, SETS, Answer, dev_questions
from benchmarks.verdicts import claims, planted, traps
from prostep import Corpus, Passage, Result, Step
from prostep.formats.questions import Question
from prostep.models.local import registry
from prostep.models.local.workers import T5, Generate, Generated, Judge, Ranker, Scores
from prostep.runtime.tasks import Usage
from prostep.storage.rows import Row, read_rows
from prostep.storage.writing import write_rows
from prostep.verifiers.checks import loading
from tests.support import bridge, moves

QUESTION, FACT, BAIT = "Where was Ida Varnek born?", "Ida Varnek was born in Leba.", "Ida Varnek's husband is of Leba."


class Model(T5):
    """Reads "Leba" from any text, and says yes unless a husband is mentioned."""

    def __init__(self, name):
        self.name, self.asked = name, []

    def estimate(self, request):
        return Usage(input_tokens=1)


def reply(model, requests):
    model.asked += requests
    return [
        Generated("Leba", 0.99, False, input_tokens=1)
        if isinstance(request, Generate)
        else Scores(tuple(-20.0 if "husband" in text else 20.0 for text in request.texts), ("",) * len(request.texts))
        for request in requests
    ]


@pytest.fixture
def models(monkeypatch, tmp_path, cache):
    """Scripted local models by name, and a copy of the page to write to."""
    made = {}

    def t5(adapter=None, base="google/flan-t5-base"):
        name = adapter.manifest["role"] if adapter else base
        return made.setdefault(name, Model(name))

    monkeypatch.setattr(T5, "run", reply)
    monkeypatch.setattr(Ranker, "run", Ranker.run)  # so that the model cache is gone afterwards
    monkeypatch.setattr(registry, "t5", t5)
    monkeypatch.setattr(registry, "ranker", lambda name=None: t5(base="ranker"))
    monkeypatch.setenv("PROSTEP_RUNTIME", "ctranslate2")
    (large := tmp_path / "large.json").write_text(
        '{"models": {"grounding": {"name": "large", "kind": "t5"}}, "weights": {}}'
    )
    monkeypatch.setattr(loading, "LARGE_MANIFEST", large)
    monkeypatch.setattr(paths, "PAGE", shutil.copy(paths.PAGE, tmp_path / "page.md"))
    monkeypatch.setattr(paths, "RUNS", tmp_path / "runs")
    return made


@pytest.fixture
def data(tmp_path):
    """Three dev questions a set after those that were seen. Only the first two have the answer Leba."""
    for name in SETS:
        folder = tmp_path / "data" / "qa" / name / "dev"
        golds = ["Oslo"] * SEEN + ["Leba", "Leba", "Oslo"]
        rows = ({"id": str(n), "question": QUESTION, "answer": gold, "gold_ids": ["a"]} for n, gold in enumerate(golds))
        write_rows(folder / "questions.jsonl", rows)
        write_rows(folder / "corpus.jsonl", [{"id": "a", "text": FACT}, {"id": "b", "text": "Ida Varnek paints."}])
    return tmp_path / "data"


def block(name):
    return next(block for block in page.read(paths.PAGE) if block.name == name)


def row(name, label):
    """The cells of a table's row on the page, without their intervals."""
    line = next(line for line in block(name).table.splitlines() if line.startswith(f"| {label} |"))
    return [cell.partition(" (")[0] for cell in line.strip("| ").split(" | ")[1:]]


def test_no_table_is_stale_without_saying_so(capsys):
    assert main(["check"]) == 0, capsys.readouterr().err


def test_a_new_verifier_fails_the_check_until_its_tables_are_marked_or_measured(models, monkeypatch, capsys):
    policy_only = page.Block("policies/scores", versions.current(["policy"]), "| a |")
    paths.PAGE.write_text(f"Prose.\n\n{policy_only}\n\n<!-- table claims/wice -->\n<!-- end -->\n")
    measured = page.Block("claims/wice", versions.current(["verifier"]), "| b |")
    page.write(paths.PAGE, measured)
    assert main(["check"]) == 0

    monkeypatch.setitem(versions.PARTS, "verifier", lambda: "new")
    assert main(["check"]) == 1
    assert capsys.readouterr().err.startswith("claims/wice is out of date")
    assert (main(["check", "--mark"]), main(["check"])) == (0, 0)
    assert f"| b |\n\n*Measured with an earlier verifier (`{measured.versions['verifier']}`)" in paths.PAGE.read_text()
    assert block("policies/scores") == policy_only

    page.write(paths.PAGE, replace(measured, versions={"verifier": "new"}))
    assert main(["check"]) == 0
    assert "earlier" not in paths.PAGE.read_text()


@pytest.mark.parametrize(
    "text",
    [
        "<!-- table claims/wice -->\n| b |\n<!-- end -->",
        "<!-- table nothing/here -->\n| b |\n<!-- end -->",
        "<!-- table latency/calls -->\n| b |\n<!-- table latency/crowd -->\n| b |\n<!-- end -->",
    ],
)
def test_a_table_cannot_escape_the_check_by_a_bad_marker(models, text):
    paths.PAGE.write_text(text)
    assert main(["check"]) == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["qualty"], "no benchmark 'qualty'"),
        (["quality"], "needs --data"),
        (["notes", "contrast", "--limt", "3"], "takes --limt"),
        (["notes", "parsers"], "must run alone"),
    ],
)
def test_a_slip_is_named_before_anything_runs(models, capsys, words, cause):
    assert main(words) == 1
    assert cause in capsys.readouterr().err
    assert not models


def test_quality_writes_each_verifier_beside_the_default_on_the_same_questions(models, data):
    assert main(["quality", "--data", str(data), "--base-limit", "2", "--large-limit", "1"]) == 0
    assert row("quality/f1", "`tree`")[:4] == ["66.7"] * 4
    assert row("quality/verified", "default")[:2] == ["100% of 9", "67% of 9"]
    for label, count in (("untrained base", 6), ("`cpu-large`", 3)):
        assert row("quality/verified", label)[1] == f"100% of {count}"
        assert row("quality/verified", f"default, as for {label}")[1] == f"100% of {count}"
    assert block("quality/f1").versions == versions.current(["policy", "verifier", "cpu-large"])


@pytest.mark.parametrize("flag", ["--seen", "--no-write"])
def test_some_runs_only_print(models, data, capsys, flag):
    before = paths.PAGE.read_text()
    assert main(["quality", "--data", str(data), "--limit", "1", "--verifiers", "default", flag]) == 0
    assert f"| `tree` | {'0.0' if flag == '--seen' else '100.0'} (" in capsys.readouterr().out
    assert paths.PAGE.read_text() == before


def test_documents_asks_again_without_the_gold_passages_and_keeps_to_its_split(models, tmp_path, capsys):
    covered = {"question": QUESTION, "answer": FACT, "gold_ids": ["a"], "history": [["user", "On painters."]]}
    others = [{"question": "Who is Ida?", "metadata": {"type": kind}} for kind in ("unanswerable", "conversational")]
    for split, count in (("support/dev", 4), ("manual/dev", 2), ("support/train", 1)):
        rows = [covered] * count + others * (split == "support/dev")
        write_rows(tmp_path / "qa" / split / "questions.jsonl", (row | {"id": n} for n, row in enumerate(rows)))
        write_rows(tmp_path / "qa" / split / "corpus.jsonl", [{"id": "a", "text": FACT}, {"id": "b", "text": BAIT}])
    before = paths.PAGE.read_text()
    assert main(["documents", "--data", str(tmp_path), "--seen"]) == 0
    assert ("`support`, 2 questions" in capsys.readouterr().out, paths.PAGE.read_text()) == (True, before)

    assert main(["documents", "--data", str(tmp_path)]) == 0
    labels = "uncovered, declined", "gold taken out, declined", "F1 on covered", "cites a gold passage"
    assert [row("documents/support", label)[3] for label in labels] == ["0% of 3", "0% of 2", "100.0", "100% of 4"]
    assert [path.read_text().count('"id"') for path in (paths.RUNS / "documents").iterdir()] == [1] * 5
    assert any("On painters." in request.text for request in models["policy"].asked)

    assert main(["documents", "--data", str(tmp_path), "--limit", "1"]) == 0
    assert "`manual`, 2 questions" in block("documents/manual").table


def test_the_baseline_declines_as_many_uncovered_questions_and_declining_scores_nothing():
    gold = Passage(FACT, id="a#1")
    covered, uncovered = Question(QUESTION, None, ("Leba",), {"gold_ids": ["a"]}), Question("Who?")
    shown = Result("", "verified", answer="Leba [1]", steps=(Step(answer="Leba"),), sources=(gold,))
    withheld = replace(shown, status="no_answer", answer=None, sources=())
    results = [withheld, withheld, shown, shown, shown, shown, withheld]
    answers = list(map(Answer, [uncovered] * 3 + [covered] * 4, results))
    quotes = [quoting.Quote("Leba", gold, score) for score in (5, -2, 1, 0, 1, 2, 3)]
    table = documents.table("support", answers, quotes)
    assert {label: [cell.partition(" (")[0] for cell in cells] for label, *cells in table.rows} == {
        "uncovered, declined": ["67% of 3", "67% of 3", "0.0", "0% of 3", "66.7"],
        "covered, declined": ["25% of 4", "50% of 4", "−25.0", "0% of 4", "25.0"],
        "F1 on covered": ["75.0", "50.0", "25.0", "100.0", "−25.0"],
        "cites a gold passage": ["75% of 4", "50% of 4", "25.0", "100% of 4", "−25.0"],
    }


def test_guides_asks_both_manuals_for_full_answers_and_also_on_llama_indexs_chunks(models, monkeypatch, tmp_path):
    monkeypatch.setattr(paths, "GUIDES", tmp_path)
    filler = " ".join(f"Crate {number} holds spare bolts for the conveyor." for number in range(300))
    for name in guides.MANUALS:
        (folder := tmp_path / "manuals" / name).mkdir(parents=True)
        (folder / "a.md").write_text(f"# Stock\n\n{filler}\n\n# Pump\n\nTo reset the pump, hold the red button.")
        covered = {"question": "How do I reset the pump?", "answer": "red button"}
        write_rows(tmp_path / f"{name}.jsonl", [covered, {"question": "Why is quartz hard?"}])
    command = ["guides", "--corpus", str(tmp_path / "manuals")]
    assert main(command) == 0
    for label in ("prostep", "prostep, on LlamaIndex's chunks"):
        assert row("guides/scores", label) == ["100% of 2", "100% of 2", "50% of 4", "100% of 2"]
    assert row("guides/scores", "baseline") == ["100% of 2", "100% of 2", "0% of 4", "none"]

    assert main([*command, "--no-llama-index"]) == 0
    assert "LlamaIndex" not in block("guides/scores").table


def test_guides_counts_a_declined_covered_question_and_a_verified_uncovered_one_as_wrong():
    covered, uncovered = Question("How?", answers=("red button",)), Question("Why?")
    quote = quoting.Quote("Hold the red button down until it clicks. " * 9, Passage("any"), 1.0)
    shown = Result("", "verified", answer=quote.text, steps=(Step(answer=quote.text),))
    withheld = replace(shown, status="no_answer", answer=None)
    answers = list(map(Answer, [covered, covered, uncovered, uncovered], [shown, withheld] * 2))
    table = guides.table(answers, [], [replace(quote, score=score) for score in (3, 2, 1, 0)])
    assert {label: [cell.partition(" (")[0] for cell in cells] for label, *cells in table.rows} == {
        "prostep": ["50% of 2", "50% of 2", "50% of 4", "50% of 2"],
        "baseline": ["100% of 2", "50% of 2", "0% of 4", "none"],
    }


def test_an_engine_gives_short_answers_unless_a_benchmark_asks_for_full_ones(models):
    engines = [verifiers.engine(lambda _: [FACT], **style) for style in ({}, {"answer_style": "full"})]
    assert [engine.ask("How was Ida Varnek born?").best_guess for engine in engines] == ["Leba", FACT]


def test_the_baseline_also_searches_with_the_previous_turn(models, tmp_path):
    write_rows(tmp_path / "corpus.jsonl", [{"id": "a", "text": f"{FACT} " * 50}, {"id": "b", "text": BAIT}])
    history = ("user", "On Ida Varnek."), ("assistant", "Ask away.")
    alone, follow_up = quoting.quote(
        [Question("Why?"), Question("Why?", history=history)], Corpus(tmp_path / "corpus.jsonl")
    )
    assert (alone.passage, follow_up.passage.id) == (None, "a")
    assert len(FACT) < len(follow_up.text) <= quoting.CHARACTERS


def test_the_untrained_base_answers_every_check_in_an_engine(models):
    assert verifiers.engine(lambda _: [FACT], "base").ask(QUESTION).status == "verified"
    assert {name for name, model in models.items() for request in model.asked if isinstance(request, Judge)} == {
        "google/flan-t5-base"
    }


def test_the_model_cache_keeps_each_text_for_each_runtime(models, monkeypatch):
    for _ in range(2):
        model_cache.install(paths.RUNS / "cache.sqlite")
    model = registry.t5()
    model.run([Judge((FACT,))])
    assert model.run([Judge((BAIT, FACT))])[0].logits == (-20, 20)
    monkeypatch.setenv("PROSTEP_RUNTIME", "transformers")
    model.run([Judge((FACT,))])
    assert model.asked == [Judge((FACT,)), Judge((BAIT,)), Judge((FACT,))]


def test_traps_count_each_verified_answer_that_is_not_the_gold_one(models, data):
    cases = [("control1", FACT, "Leba"), ("caught", BAIT, None), ("none", FACT, None), ("other", FACT, "Nowa Leba")]
    rows = ({"id": id, "files": {"a.md": text}, "question": QUESTION, "answer": gold} for id, text, gold in cases)
    write_rows(data / "traps.jsonl", rows)
    assert main(["traps", "--data", str(data)]) == 0
    assert row("traps/verified", "default") == ["2 of 4", "1 of 1", "0 of 1"]
    namesake = Result("", "verified", steps=(Step(answer="Raj Singh"),))
    assert traps.Outcome(traps.Trap("", {}, "", "Raj Patel"), namesake).falsely_verified


def test_contrast_counts_real_cases_and_baits_apart(models, monkeypatch, tmp_path):
    pair = {"title": "", "text": FACT, "question": QUESTION, "answer": "Leba", "claim": FACT}
    baits = {"other_entity": BAIT, "scope": FACT}
    monkeypatch.setattr(paths, "CONTRAST", tmp_path / "pairs.jsonl")
    write_rows(paths.CONTRAST, (pair | {"kind": kind, "bait": {"text": text}} for kind, text in baits.items()))
    assert main(["contrast"]) == 0
    assert row("contrast/answers", "default") == row("contrast/claims", "default") == ["100% of 2", "50% of 2", "0.75"]
    assert row("contrast/kinds", "`other_entity`") == ["1 of 1", "0 of 1"] * 2


def test_claims_leave_out_every_group_that_fitted_the_weights(monkeypatch):
    monkeypatch.setattr(claims, "FITTED", 1)
    labels = [("a", True), ("b", True), ("c", False), ("a", False), ("d", False), ("c", True)]
    rows = [Row({"group": group, "supported": supported}, "") for group, supported in labels]
    assert [kept.text("group") for kept in claims.unfitted(rows)] == ["b", "d"]


def test_reported_questions_were_not_for_choosing(data):
    seen, reported = manual.split(seen=True), manual.split(seen=False)
    assert [sum(item.covered == covered for item in reported) for covered in (True, False)] == [100, 50]
    assert len({item.id for item in (*seen, *reported)}) == len(seen) + len(reported) == 230
    assert sum(item.covered for item in reported[:30]) == 20
    assert [item.id for item in dev_questions(data, "2wiki")] == ["150", "151", "152"]


def test_withheld_marked_and_unmarked_answers_are_told_apart():
    def answer(guess, status, **shown):
        return Answer(Question("?", answers=("Leba",)), Result("?", status, steps=(Step(answer=guess),), **shown))

    answers = [
        answer("Leba", "verified", answer="Leba"),
        answer("Leba", "no_answer"),
        answer("Oslo", "verified", answer="Oslo"),
        answer("Oslo", "unverified", answer="Oslo", notice="Unverified: "),
        *[answer("Oslo", "no_answer")] * 3,
        answer(None, "no_answer"),
    ]
    cells = [cell.partition(" (")[0] for cell in quality.shown(answers).values()]
    assert cells == ["50% of 2", "60% of 5", "20% of 5", "20% of 5"]

    uncovered = replace(answers[0], question=Question("?"))
    assert manual.verified([answers[0], uncovered])["right, of all verified"].startswith("50% of 2")


def test_planted_counts_what_each_way_of_judging_catches(models, server):
    def script(asked):
        (case,) = (row for row in read_rows(planted.CASES) if f"Question: {row.text('question')}\n" in asked.prompt)
        sound = [text for step in case.get("steps") for text in step.values()]
        misses = case.text("id") == "planted-01" and asked.steps
        return moves.verdicts(asked, lambda step: misses or step.partition("</")[0].removeprefix("<thought>") in sound)

    server.script = script
    assert main(["planted", "--base-url", server.url, "--model", "judge"]) == 0
    assert row("planted/caught", "in one call")[:5] == ["39 of 40", "39 of 40", "0 of 40", "0", "40"]
    assert row("planted/caught", "step by step")[:5] == ["40 of 40", "40 of 40", "0 of 40", "0", "88"]
    assert [row("planted/cost", hops)[1] for hops in (1, 2, 3, 4)] == ["1.0"] * 4


def test_statistics():
    assert report.calibration_error([0.95, 0.95, None, 0.25], [True, False, True, False]).startswith("0.383")
    assert report.calibration_error([None], [False]) == report.NO_FIGURE
    assert report.balanced_accuracy([True] * 3 + [False] * 2, [True] * 4 + [False]).startswith("0.88")
    assert report.auroc([1, 2, 3, 4], [False, True] * 2, sizes=[0, 0, 1, 1]).startswith("1.00")


def test_a_verifier_that_gets_every_item_needs_no_subset_beside_it():
    options = argparse.Namespace(verifiers=["base"], limit=2, base_limit=5, large_limit=1)
    compared = verifiers.compare(options, "abc", lambda _, some: list(some))
    assert compared == {"default": ["a", "b"], "untrained base": ["a", "b"]}


def test_declining_gives_each_role_its_model_and_saves_the_results(models, server):
    def script(asked):
        answer = "€1,850" if "price of a Limpet?" in asked.prompt else "The documents do not say."
        return bridge.GOOD if asked.is_judge else f"<answer>{answer}</answer>"

    server.script = script
    assert main(["declining", "--base-url", server.url, "--model", "writer", "--judge", "judge"]) == 0
    assert {(asked["model"], asked.is_judge) for asked in server.asked} == {("writer", False), ("judge", True)}
    assert row("declining/summary", "refusals that are `verified`") == ["0 of 39"]
    assert row("declining/summary", "uncovered or false premise: declined or corrected") == ["15 of 15"]
    assert row("declining/summary", "covered: declined") == ["24 of 25"]

    written, (results,) = paths.PAGE.read_text(), (paths.RUNS / "declining").glob("*.jsonl")
    assert main(["declining", "--results", str(results)]) == 0
    assert paths.PAGE.read_text() == written
