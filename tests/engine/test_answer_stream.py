"""`stream_answer`, against a loopback server that sends each word only when the reader has had the one before."""

import asyncio
import re
import threading
from contextlib import aclosing
from random import Random

import pytest

from prostep import AnswerDelta, Budget, DraftDelta, ModelError, OpenAIChat, ProStep, Result, Step, Verdict
from prostep.engine import answer_stream
from prostep.models.chat.retry import PAUSE
from prostep.models.local import registry
from prostep.models.local.workers import T5, Generate, Generated, Judge, Scores
from prostep.policies.parsing import read_draft
from prostep.results.result import NOTICES
from prostep.runtime.tasks import Usage
from tests.providers.apis import Turn
from tests.support import bridge, service, streams
from tests.support.server import Server
from tests.support.streams import CITED, DROP, FACTS, FAIL, HOLD, LIE, QUESTION, STOP, answer, honest

WITHDRAWN = f"\n\n{NOTICES['withdrawn']}\n\n"
ONE_BY_ONE = [CITED[0], *(f" {sentence}" for sentence in CITED[1:])]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(PAUSE, "call", lambda seconds, context: None)
    monkeypatch.setattr(PAUSE, "acall", lambda seconds, context: asyncio.sleep(0))
    with streams.Streams() as running:
        running.script = lambda asked: answer(*FACTS)
        yield running
        running.gate.set()


@pytest.fixture
def engine(server):
    llm = OpenAIChat("scripted", base_url=f"{server.root}/openai/v1")
    return lambda **settings: ProStep(streams.retriever, llm=llm, **{"verifier": honest} | settings)


def read(server, engine, *, is_async=False, events=None, question=QUESTION):
    """Return the reader's pieces and the result, which must agree."""
    server.pace, events = threading.Semaphore(0), [] if events is None else events

    def take(event):
        events.append(event)
        if isinstance(event, DraftDelta):
            server.pace.release()

    async def take_all():
        async for event in engine.astream_answer(question):
            take(event)

    asyncio.run(take_all()) if is_async else list(map(take, engine.stream_answer(question)))
    pieces, result = [event.text for event in events if isinstance(event, AnswerDelta)], events[-1]
    assert "".join(pieces) == result.text == Result.from_dict(result.to_dict()).text
    return pieces, result


def in_turn(*replies):
    """Return a script that gives these replies, and then the last again and again."""
    remaining = list(replies)
    return lambda asked: remaining.pop(0) if remaining[1:] else remaining[0]


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_each_sentence_comes_while_the_next_is_written_and_the_result_is_that_of_ask(server, engine, is_async):
    events = []
    pieces, result = read(server, engine(), is_async=is_async, events=events)
    assert pieces == ONE_BY_ONE
    assert "".join(event.tokens for event in events if isinstance(event, DraftDelta)) == answer(*FACTS)
    first = next(n for n, event in enumerate(events) if isinstance(event, AnswerDelta))
    assert events[first - 1] == DraftDelta(" Its", 1)
    assert events[first].sources == (streams.MILL,)
    assert [event.label for event in events if isinstance(event, Step)] == ["good", "good"]
    assert (result.cost.policy_calls, result.cost.verifier_calls) == (1, 4)
    assert (result.cost.input_tokens, result.cost.output_tokens) == (server.asked[0].tokens, server.asked[0].written)
    asked = engine().ask(QUESTION)
    assert (result.status, result.text, result.sources, result.streamed) == ("verified", asked.text, asked.sources, "")
    assert "stream" not in server.asked[-1].body


def test_after_a_rejected_sentence_the_policy_goes_on_from_what_was_shown(server, engine):
    server.script = in_turn(answer(*FACTS[:2], LIE, FACTS[3]), answer(*FACTS))
    pieces, result = read(server, engine())
    assert (pieces, result.status) == (ONE_BY_ONE, "verified")
    assert server.asked[1].prompt.endswith(f"exactly these words:\n{FACTS[0]} {FACTS[1]}")


class Checker(T5):
    """Stands for each of the CPU verifier's models, and says yes to every check but one about gold."""

    def __init__(self):
        self.name, self.checks = "checker", []

    def estimate(self, request):
        return Usage(input_tokens=1)

    def run(self, requests):
        self.checks += [text for request in requests if isinstance(request, Judge) for text in request.texts]
        return [
            Generated("1871", 0.99, False)
            if isinstance(request, Generate)
            else Scores(tuple(-20.0 if "gold" in text else 20.0 for text in request.texts), ("",) * len(request.texts))
            for request in requests
        ]


@pytest.fixture
def checker(monkeypatch):
    checker = Checker()
    monkeypatch.setattr(registry, "t5", lambda adapter=None, base=None: checker)
    monkeypatch.setattr(registry, "ranker", lambda name=None: checker)
    return checker


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_the_cpu_verifier_holds_back_a_false_sentence_and_scores_each_check_once(server, engine, checker, is_async):
    server.script = in_turn(answer(*FACTS[:2], LIE, FACTS[3]), answer(*FACTS))
    pieces, result = read(server, engine(verifier="cpu"), is_async=is_async)
    assert (pieces, result.status) == (ONE_BY_ONE, "verified")
    assert any(LIE in check for check in checker.checks)
    assert len(checker.checks) == len(set(checker.checks))
    assert result.steps[-1].verdict == engine(verifier="cpu").ask(QUESTION).steps[-1].verdict


def test_the_default_budget_lets_the_cpu_verifier_pass_ten_sentences_one_by_one(server, checker):
    facts = [f"Wheel {number} of the Pellam Mill was built in {1870 + number}." for number in range(1, 11)]
    server.script = lambda asked: answer(*facts)
    llm = OpenAIChat("scripted", base_url=f"{server.root}/openai/v1")
    pieces, result = read(server, ProStep(lambda query: [" ".join(facts)], llm=llm, verifier="cpu", citations=False))
    assert ([piece.strip() for piece in pieces], result.status) == (facts, "verified")


def test_a_served_check_verifier_holds_back_a_false_sentence(server, engine, monkeypatch):
    monkeypatch.setenv("PROSTEP_API_KEY", service.KEY)
    server.script = in_turn(answer(*FACTS[:2], LIE, FACTS[3]), answer(*FACTS))
    with service.serving() as served:
        pieces, result = read(server, engine(verifier=served.url), question="When was the Pellam Mill built?")
    assert (pieces, result.status) == (ONE_BY_ONE, "verified")


def test_a_served_chat_model_judges_the_whole_answer_first(server, engine, monkeypatch):
    monkeypatch.setenv("PROSTEP_API_KEY", service.KEY)
    server.script = in_turn(answer(*FACTS[:2], LIE, FACTS[3]), answer(*FACTS))
    with (
        Server(lambda asked: bridge.BAD if LIE in asked.prompt else bridge.GOOD) as judge,
        service.serving("--model", "judge", "--base-url", judge.url) as served,
    ):
        pieces, result = read(server, engine(verifier=served.url))
    assert (pieces, result.status) == ([" ".join(CITED)], "verified")


def test_an_answer_that_starts_otherwise_follows_a_withdrawal_and_no_marker_changes_its_meaning(server, engine):
    server.script, events = in_turn(answer(FACTS[0], LIE), answer(FACTS[3], FACTS[2])), []
    pieces, result = read(server, engine(), events=events)
    assert pieces == [CITED[0], WITHDRAWN, f"{CITED[3]} {CITED[2]}"]
    assert (result.status, result.answer, result.sources) == ("verified", pieces[2], (streams.MILL, streams.BAKERY))
    assert [event.withdraws for event in events if isinstance(event, AnswerDelta)] == [False, True, False]


def test_an_answer_that_stays_rejected_is_withdrawn_in_the_applications_words(server, engine):
    server.script = lambda asked: answer(FACTS[0], LIE, FACTS[2])
    pieces, result = read(server, engine(notices={"withdrawn": "Bitte ignorieren."}))
    assert pieces == [CITED[0], "\n\nBitte ignorieren.\n\n", NOTICES["rejected"]]
    assert (result.status, result.answer) == ("no_answer", None)


@pytest.mark.parametrize("on_unverified", ["mark", "flag"])
def test_the_mark_stands_before_the_part_that_is_in_doubt(server, engine, on_unverified):
    def doubts(trajectory):
        return Verdict("bad", 0.4, doubted=True) if FACTS[3] in (trajectory.steps[-1].answer or "") else True

    pieces, result = read(server, engine(verifier=doubts, on_unverified=on_unverified))
    assert pieces == [*ONE_BY_ONE[:3], f"\n\nUnverified: {CITED[3]}"]
    assert (result.status, result.marked) == ("unverified", True)


def test_a_start_that_does_not_answer_yet_waits_for_the_sentence_that_does(server, engine):
    pieces, _ = read(server, engine(verifier=lambda trajectory: "oak" in trajectory.steps[-1].answer))
    assert pieces == ["".join(ONE_BY_ONE[:2]), *ONE_BY_ONE[2:]]


def test_nothing_comes_early_after_a_search_that_was_not_accepted(server, engine):
    def doubts_searches(trajectory):
        return True if trajectory.steps[-1].answer else Verdict("bad", 0.4, doubted=True)

    server.script = lambda asked: answer(*FACTS) if "Doc 1, as above" in asked.prompt else "<search>mill</search>"
    pieces, _ = read(server, engine(verifier=doubts_searches))
    assert pieces == [f"Unverified: {' '.join(CITED)}"]


@pytest.mark.parametrize(
    "settings",
    [
        {"verifier": None},
        {"strategy": "greedy"},
        {"checking": "answer"},
        {"min_confidence": 0.5},
        {"on_unverified": "defer"},
    ],
    ids=str,
)
def test_where_the_whole_answer_must_be_judged_first_it_comes_as_one_piece(server, engine, settings):
    server.script, events = lambda asked: bridge.GOOD if asked.is_judge else answer(*FACTS), []
    (piece,), result = read(server, engine(**settings), events=events)
    assert piece.endswith(" ".join(CITED))
    assert result.cost.verifier_calls <= 1
    assert any(isinstance(event, DraftDelta) for event in events)


@pytest.mark.parametrize("tag", ["decline", "answer"])
def test_a_refusal_comes_whole_once_it_is_accepted(server, engine, tag):
    words = "The documents do not say who owns it. Please ask the council."
    server.script = lambda asked: f"<{tag}>{words}</{tag}>"
    pieces, result = read(server, engine())
    assert (pieces, result.status) == ([words], "no_answer")


def test_an_answer_inside_a_thought_is_not_the_answer(server, engine):
    server.script = lambda asked: f"<think>Perhaps <answer>{FACTS[3]} Or not.</answer></think>{answer(*FACTS)}"
    assert read(server, engine())[0] == ONE_BY_ONE


def test_a_table_and_code_come_whole_and_the_models_own_markers_go(server, engine):
    blocks = "\n\n| Part | Wood |\n|---|---|\n| Wheel. Axle | Oak |\n\n```\nturn. Grind.\nstop\n```\n\n"
    server.script = lambda asked: f"<answer>{FACTS[0][:-1]} [Doc 2].{blocks}{FACTS[2]} {FACTS[3]}</answer>"
    pieces, result = read(server, engine())
    assert (pieces[0], pieces[2:]) == (CITED[0], ONE_BY_ONE[3:])
    assert re.sub(r" \[\d\]", "", pieces[1]) == blocks + FACTS[2]
    assert result.text == engine().ask(QUESTION).text


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("fault", [DROP, STOP, FAIL])
def test_a_reply_that_breaks_off_is_tried_again_and_nothing_is_repeated(server, engine, fault, is_async):
    server.script = in_turn(answer(*FACTS[:2], fault, *FACTS[2:]), answer(*FACTS))
    pieces, result = read(server, engine(), is_async=is_async)
    assert ("".join(pieces), result.status, result.cost.policy_calls) == (" ".join(CITED), "verified", 2)
    assert f"exactly these words:\n{FACTS[0]}" in server.asked[1].prompt


def test_a_reply_that_is_filtered_at_its_end_is_withdrawn(server, engine):
    server.script = in_turn(Turn(answer(*FACTS[:2]), ending="filtered"), Turn("", ending="filtered"))
    assert read(server, engine())[0] == [CITED[0], WITHDRAWN, NOTICES["no_answer"]]


def test_an_error_after_some_sentences_withdraws_them_and_is_raised(server, engine):
    server.script = lambda asked: asked.api.error("key") if server.asked[1:] else answer(FACTS[0], LIE)
    events = []
    with pytest.raises(ModelError, match="refused the API key"):
        read(server, engine(), events=events)
    assert [event.text for event in events if isinstance(event, AnswerDelta)] == [CITED[0], WITHDRAWN]


def test_judging_sentences_leaves_half_of_the_budget_to_the_search(server, engine):
    pieces, result = read(server, engine(budget=Budget(model_calls=4)))
    assert (pieces, result.status) == ([CITED[0], "".join(ONE_BY_ONE[1:])], "verified")


def test_a_reply_that_hangs_is_given_up_at_the_deadline(server, engine):
    server.script = lambda asked: answer(FACTS[0], HOLD, FACTS[1])
    pieces, result = read(server, engine(budget=Budget(seconds=1.5)))
    assert (pieces, result.stop_reason) == ([CITED[0], WITHDRAWN, NOTICES["no_answer"]], "seconds")


def test_a_server_that_refuses_usage_in_a_stream_still_streams(server, engine):
    def script(asked):
        return asked.api.invalid("stream_options: not permitted") if "stream_options" in asked.body else answer(*FACTS)

    server.script = script
    assert [read(server, engine())[0] for _ in range(2)] == [ONE_BY_ONE] * 2
    assert len(server.asked) == 3


@pytest.mark.parametrize("ignores", [False, True], ids=["refuses", "ignores"])
def test_a_server_that_cannot_stream_is_asked_to_once(server, engine, ignores):
    def script(asked):
        refuses = asked.body.get("stream") and not ignores
        return asked.api.invalid("You must be verified to stream this model.") if refuses else answer(*FACTS)

    server.script, server.ignores_stream = script, ignores
    assert [read(server, engine())[0] for _ in range(2)] == [[" ".join(CITED)]] * 2
    assert [asked.body.get("stream") for asked in server.asked] == [True, None, None]


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_closing_the_stream_drops_the_call(server, engine, is_async):
    server.script = lambda asked: answer(FACTS[0], HOLD, *FACTS[1:] * 9)

    async def leave():
        async with aclosing(engine().astream_answer(QUESTION)) as events:
            while not isinstance(await anext(events), AnswerDelta):
                pass
        return await asyncio.to_thread(server.finds_client_gone)

    if is_async:
        assert asyncio.run(leave())
    else:
        events = engine().stream_answer(QUESTION)
        next(event for event in events if isinstance(event, AnswerDelta))
        events.close()
        assert server.finds_client_gone()
    assert len(server.asked) == 1


class Chance:
    """A policy's random replies and a verifier with its own record, so that no result is taken on trust."""

    WRONG = (LIE, "Take 4000 mg.", "| Roof | Gold |\n|---|---|\n| Gold | Yes |", "```\nrm gold\n```")
    WEAK = "It is perhaps haunted."
    SOUND = (*FACTS, "- oak wheel\n- stone wall", "Parts:", "The documents do not say who owns it.", "It is tall [2].")

    def __init__(self, seed):
        self.random, self.accepted = Random(seed), []

    def reply(self, asked):
        random = self.random
        if random.random() < 0.2:
            return f"<search>mill {random.randrange(3)}</search>"
        parts = random.choices([*self.SOUND * 2, *self.WRONG, self.WEAK, self.WEAK], k=random.randint(1, 4))
        shown = asked.prompt.partition("exactly these words:\n")[2]
        parts = [shown] * bool(shown and random.random() < 0.7) + parts
        words = "\n\n".join(parts) if "\n" in "".join(parts) else " ".join(parts)
        tag = random.choice(["answer"] * 5 + ["partial", "correction", "decline"])
        return f"<{tag}>{words}{random.choice([''] * 9 + [DROP, STOP, FAIL])}</{tag}>"

    def judge(self, trajectory):
        *before, step = trajectory.steps
        if any(wrong in (step.answer or "") for wrong in self.WRONG) or step.search == "mill 0":
            return False
        if self.WEAK in (step.answer or "") or step.search == "mill 1":
            return Verdict("bad", 0.4, doubted=True)
        if self.random.random() < 0.1:
            return None
        if step.answer and (step.declines or all(earlier.label == "good" for earlier in before)):
            self.accepted.append(step.answer)
        return True


def test_no_rejected_sentence_is_ever_streamed(server, engine):
    def unmarked(text):
        return re.sub(r" (?:\[\d\])+", "", text)

    seen = set()
    for seed in range(60):
        chance, events = Chance(seed), []
        server.script, server.pace = chance.reply, threading.Semaphore(0)
        for event in engine(verifier=chance.judge, budget=Budget(depth=4)).stream_answer(QUESTION):
            if isinstance(event, DraftDelta):
                server.pace.release()
            elif isinstance(event, AnswerDelta):
                events.append(event)
                text = "".join(piece.text for piece in events)
                assert not any(word in text for word in ("gold", "Gold", "4000")), f"seed {seed}"
                # At every moment, the text that stands with no mark has been accepted already, word for word.
                standing = text.rpartition(WITHDRAWN)[2].partition(NOTICES["unverified"].strip())[0].rstrip()
                allowed = ["", *NOTICES.values(), *map(unmarked, chance.accepted)]
                assert unmarked(standing) in allowed, f"seed {seed}"
        assert text == event.text, f"seed {seed}"
        assert event.status == "verified" or event.text != event.answer, f"seed {seed}"
        withdrew = any(piece.withdraws for piece in events)
        seen.add((event.status, "withdrawn" if withdrew else "early" if events[1:] else "whole"))
    assert seen >= {
        *(("verified", way) for way in ("whole", "early", "withdrawn")),
        ("no_answer", "whole"),
        ("no_answer", "withdrawn"),
    }


def test_a_draft_is_parsed_only_where_a_sentence_may_have_ended(server, engine, monkeypatch):
    parsed = []
    monkeypatch.setattr(answer_stream, "read_draft", lambda text: parsed.append(text) or read_draft(text))
    sentence = f"The mill is {'very ' * 60}old."
    server.script = lambda asked: answer(sentence, sentence)
    pieces, _ = read(server, engine(citations=False))
    assert pieces == [sentence, f" {sentence}"]
    assert len(parsed) < 20
