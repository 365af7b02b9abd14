"""Training each part of a T5 policy: what to ask, which passage to read, what to take from it, and when to stop."""

import pytest

from prostep import Passage, ProStep
from prostep.engine.factory import find_policy, reader_of
from prostep.errors import ModelError
from prostep.evidence.reader import ranking_request
from prostep.formats.questions import Question
from prostep.models.adapters import WEIGHTS
from prostep.models.local import registry
from prostep.models.local.workers import Generated
from prostep.runtime.run import run_one
from prostep.storage.rows import read_rows
from prostep_training.data.lessons import Lessons, plan_for, rehearsed
from prostep_training.data.rollouts import Rollout
from tests.support import mills
from tests.support.files import write
from tests.support.tiny import train

ASKED = "Which port does the console use?"
OLD = Passage("Which port does the console use? It was 80 once.", "Old", "old")
NEW = Passage("The console is on 8443. It needs a certificate, which the installer makes for you.", "New", "new")
PROSE = "The console is on 8443, and it needs a certificate, which the installer makes for you."


@pytest.fixture
def mined(tmp_path, models, monkeypatch):
    """Return a function that gives the (part, chosen, rejected) of the pairs for one question."""
    best = models._reply
    runner_up = {
        "facts: next:": "Who built the console?",
        "Text: New": "certificate",
        "Text: Old": "once",
        "": "answer #1",
    }

    def reply(request):
        if getattr(request, "rank", 0):
            return Generated(next((text for cue, text in runner_up.items() if cue in request.text), ""), 0.1, False)
        return best(request)

    monkeypatch.setattr(models, "_reply", reply)
    models.writes = {"facts: next:": "=", "nothing found": "read", "next:": "answer #1", "Question: Who": "Ida"}
    models.writes |= {"Text: Old: ": "80", "Text: New: ": "8443"}

    def pairs(question, *passages, flags=()):
        corpus = write(tmp_path / "c.jsonl", *({"id": p.id, "title": p.title, "text": p.text} for p in passages))
        command = ["pairs", write(tmp_path / "q.jsonl", question), "--corpus", corpus, "--rule", "outcome", *flags]
        assert train(*command, "--iterations", 2, "--out", tmp_path / "p.jsonl") == 0
        return {
            tuple(row.get(key) for key in ("part", "chosen", "rejected")) for row in read_rows(tmp_path / "p.jsonl")
        }

    return pairs


def test_pairs_cover_what_to_ask_and_what_to_read(mined):
    found = mined({"question": ASKED, "answer": "8443"}, NEW)
    assert found == {("planner", "=", "Who built the console?"), ("reader", "8443", "certificate")}


def test_pairs_cover_which_passage_to_read_in_the_words_that_the_reranker_is_served(mined):
    found = mined({"question": ASKED, "answer": "8443"}, OLD, NEW, flags=["--parts", "reranker"])
    assert found == {("reranker", *ranking_request(ASKED, [NEW, OLD]).texts)}


def test_pairs_cover_declining(mined):
    found = mined({"question": ASKED, "metadata": {"type": "unanswerable"}}, OLD)
    assert {("reader", "unanswerable", "80"), ("planner", "decline", "read")} <= found


def test_pairs_cover_quoting_where_answers_are_prose(mined):
    assert ("planner", "quote", "answer #1") in mined({"question": ASKED, "answer": PROSE}, NEW)


def test_pairs_cover_the_extract_for_a_follow_up(mined, models):
    question = {
        "question": "And why?",
        "history": [["user", "What is the console?"]],
        "answer": PROSE,
    }
    assert {(part, chosen[:4]) for part, chosen, _ in mined(question, OLD, NEW)} == {("reranker", "New:")}
    assert all("console" in query for query in models.queries)


@pytest.mark.parametrize(
    ("question", "finish"),
    [
        (Question(ASKED, answers=("8443",), metadata={"gold_ids": ["new"]}), "#1"),
        (Question(ASKED, answers=(PROSE,)), "quote"),
        (Question(ASKED, metadata={"type": "unanswerable"}), "decline"),
        (Question(ASKED, answers=("8443",)), None),  # it may take two hops
        (Question("How do I reach the console?", answers=(PROSE,)), None),
    ],
)
def test_gold_data_implies_a_plan(question, finish):
    assert getattr(plan_for(question), "finish", None) == finish


def shown(gold):
    return Rollout.following(plan_for(Question(ASKED, answers=(gold,), metadata={"gold_ids": "a"})))


@pytest.mark.parametrize(
    "own",
    [(shown(PROSE), shown("80")), (Rollout(ASKED, moves=("=", "quote")), Rollout(ASKED, moves=("=", "answer #1")))],
    ids=["shown", "corrected"],
)
def test_rehearsed_plans_end_as_the_users_own_do(own):
    quoting, naming = ([move for _, move in rollout.examples()] for rollout in own)
    assert "quote" in {plan.finish for plan in rehearsed(quoting, 20, 0)}
    assert "quote" not in {plan.finish for plan in rehearsed(quoting + naming, 20, 0)}


def test_a_passage_that_holds_the_answer_is_never_the_rejected_one():
    question, lessons = Question(ASKED, answers=("8443",), metadata={"gold_ids": ["new"]}), Lessons()
    lessons.add_evidence(question, plan_for(question), lambda _: [Passage("Use 8443.", id="copy"), OLD, NEW])
    assert [(pair.chosen[:4], pair.rejected[:4]) for pair in lessons.choices] == [("New:", "Old:")]
    assert [target for _, target in lessons.readings] == ["8443"]


def test_each_part_is_trained_kept_and_served(tmp_path, tiny_policy):
    """The reranker is the real one. It is taught, against its bent, that a mill's rumour is the passage to read."""
    rumours = {name: Passage(f"Some say yes of {name}.", id=f"{name}-rumour") for name in mills.NAMES}
    corpus = [*mills.CORPUS, *({"id": item.id, "text": item.text} for item in rumours.values())]
    rows = [{"question": mills.question(name), "answer": "yes", "gold_ids": [rumours[name].id]} for name in mills.NAMES]
    given = [write(tmp_path / "q.jsonl", *rows[1:]), "--corpus", write(tmp_path / "c.jsonl", *corpus)]
    settings = ["--parts", "reranker,reader", "--learning-rate", 0.005, "--batch-size", 4, "--epochs", 3]
    assert train("sft", *given, "--policy", tiny_policy, *settings, "--out", tmp_path / "sft") == 0

    def reads(policy):
        reader, asked = reader_of(find_policy(policy)), mills.question("Ashby")
        best = list(run_one(reader.rank(asked, [mills.PASSAGES["Ashby"], rumours["Ashby"]])))[:1]
        return best[0].id, run_one(reader.read(asked, best)).value == "yes"

    assert (reads(tiny_policy), reads(tmp_path / "sft")) == (("Ashby", False), ("Ashby-rumour", True))
    assert (tmp_path / "sft" / WEIGHTS).read_bytes() == (tiny_policy / WEIGHTS).read_bytes()

    sides = ([mills.PASSAGES[name], rumours[name]] for name in mills.NAMES)
    requests = (ranking_request(mills.question(name), both) for name, both in zip(mills.NAMES, sides, strict=True))
    pairs = ({"part": "reranker", "prompt": r.query, "chosen": r.texts[0], "rejected": r.texts[1]} for r in requests)
    command = [
        "dpo",
        write(tmp_path / "p.jsonl", *pairs),
        "--policy",
        tmp_path / "sft",
        "--sft-weight",
        1,
        *settings[2:],
    ]
    assert train(*command, "--out", tmp_path / "dpo") == 0
    before, after = find_policy(tmp_path / "sft"), find_policy(tmp_path / "dpo")
    assert reads(after.folder)[0] == "Ashby" and after.manifest["scores"]["reranker_accuracy"] == 1
    assert after.parts["reader"].version == before.parts["reader"].version and after.version != before.version

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROSTEP_RUNTIME", "ctranslate2")
        request = ranking_request(mills.question("Ashby"), [mills.PASSAGES["Ashby"], rumours["Ashby"]])
        (scores,) = registry.ranker(before.parts["reranker"]).run([request])
    assert scores.logits[0] < scores.logits[1]

    (after.folder / "reader" / WEIGHTS).unlink()
    with pytest.raises(ModelError, match="reader is not a whole adapter"):
        ProStep(mills.retriever, policy=after.folder)


def test_a_part_that_a_policy_lacks_is_refused(tmp_path, guesser, capsys):
    pairs = write(tmp_path / "p.jsonl", {"part": "reader", "prompt": "a", "chosen": "b", "rejected": "c"})
    assert train("dpo", pairs, "--policy", guesser, "--out", tmp_path / "out") == 1
    assert "'part' is 'reader', and this policy has only: planner" in capsys.readouterr().err


def test_a_reader_is_never_taught_only_to_give_up():
    assert Lessons(readings=[(name, "unanswerable") for name in mills.NAMES]).only(["reader"]).readings == []
