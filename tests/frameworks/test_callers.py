"""What a caller may do, through each framework."""

import asyncio
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing

import pytest

from prostep import Budget, InputError, ModelError, Passage, Source
from prostep.engine.engine import MAX_QUESTION
from prostep.models.adapters import BUNDLED
from prostep.models.local import registry
from tests.engine.test_engine import echo, numbered
from tests.support import bridge
from tests.support.bridge import ANSWER, BAD, BRIDGE, FOUNDER, GOOD, QUESTION
from tests.support.server import Reply

PUMP = Passage("The Teskal pump is made by Corvane Works.", id="pump")
VALVE = Passage("The Heron valve is made by Ampersol.", id="valve")
ABOUT_THE_PUMP = [("user", "Which pump does the mill use?"), ("assistant", "Teskal pump")]


def products(query):
    return [PUMP, VALVE] if "Teskal" in query else [VALVE]


def test_the_sync_api_works_in_a_notebook(build):
    async def cell():
        return build(bridge.retriever).ask(QUESTION)

    assert asyncio.run(cell()).text == ANSWER


@pytest.mark.parametrize("caller", ["threads", "tasks"])
def test_32_callers_share_one_engine(build, server, caller):
    server.script, app, questions = echo, build(numbered), [f"q{n}z" for n in range(32)]

    async def gathered():
        return await asyncio.gather(*map(app.aask, questions))

    with ThreadPoolExecutor(32) as pool:
        answers = asyncio.run(gathered()) if caller == "tasks" else list(pool.map(app.ask, questions))
    assert [answer.text for answer in answers] == questions
    assert [set(re.findall(r"q\d+z", str(answer))) for answer in answers] == [{question} for question in questions]


def test_in_a_batch_a_question_that_raises_or_hangs_fails_alone(build, server):
    over = threading.Event()

    def find(query):
        over.wait(60 * (query == "hangs"))
        return 1 / 0 if query == "raises" else numbered(query)

    server.script = echo
    answers = build(find, budget=Budget(seconds=2)).batch(["raises", "fine", "hangs", ""])
    over.set()
    assert [answer.result["status"] for answer in answers] == ["error", "verified", "error", "error"]
    assert "ZeroDivisionError" in answers[0].result["warnings"][0]
    assert answers[0].text == "The question could not be answered because of an error."


def test_a_wrong_key_fails_a_whole_batch(build, server):
    server.script = lambda asked: Reply("Incorrect key", status=401)
    with pytest.raises(ModelError, match="refused the API key"):
        build(bridge.retriever).batch([QUESTION] * 2)


@pytest.mark.parametrize("streams", [False, True])
def test_model_calls_stop_when_the_caller_does(build, server, streams):
    server.script, app = lambda asked: Reply(bridge.script(asked), delay=0.2), build(bridge.retriever)

    async def read():
        async with aclosing(app.astream(QUESTION)) as items:
            async for _ in items:
                pass

    async def cancel():
        task = asyncio.create_task(read() if streams else app.aask(QUESTION))
        while not server.asked:
            await asyncio.sleep(0.002)
        task.cancel()
        await asyncio.sleep(0.5)

    asyncio.run(cancel())
    assert len(server.asked) == 1


@pytest.mark.parametrize(
    ("limit", "value", "used"),
    [
        ("model_calls", 5, lambda result: result["cost"]["policy_calls"] + result["cost"]["verifier_calls"]),
        ("retrievals", 2, lambda result: result["cost"]["retrievals"]),
        ("tokens", 5000, lambda result: result["cost"]["input_tokens"] + result["cost"]["output_tokens"]),
        ("depth", 3, lambda result: len(result["steps"])),
        ("seconds", 2, lambda result: result["cost"]["seconds"]),
    ],
)
def test_a_budget_holds_is_named_and_ends_in_an_answer(build, server, limit, value, used):
    def never_satisfied(asked):
        if asked.is_judge:
            return GOOD
        if "No more searches" in asked.prompt:
            return bridge.ANSWER_STEP
        return Reply(f"<search>Varnek {len(server.asked)}</search>", delay=3 * (limit == "seconds"))

    server.script = never_satisfied
    text, result, _ = build(bridge.retriever, budget=Budget(**{limit: value})).ask(QUESTION)
    assert (result["answer"], result["stop_reason"]) == (ANSWER, limit)
    assert text == (ANSWER if result["status"] == "verified" else f"Unverified: {ANSWER}")
    assert used(result) <= value


def test_the_event_loop_is_never_blocked(build):
    async def main():
        loop = asyncio.get_running_loop()

        def once_the_loop_has_run(value):
            ran = threading.Event()
            loop.call_soon_threadsafe(ran.set)
            return ran.wait(5) and value

        app = build(
            lambda query: once_the_loop_has_run(bridge.retriever(query)), verifier=lambda _: once_the_loop_has_run(True)
        )
        return await app.aask(QUESTION)

    assert asyncio.run(main()).result["status"] == "verified"


def test_a_rejected_draft_is_not_streamed(build, server):
    def script(asked):
        if asked.is_judge:
            return BAD if "Oslo" in asked.prompt else GOOD
        return "<answer>Oslo</answer>" if len(server.asked) == 1 else bridge.script(asked)

    server.script = script
    assert build(bridge.retriever).streamed(QUESTION) == ANSWER


@pytest.mark.parametrize(("question", "cause"), [(" ", "is empty"), ("x" * (MAX_QUESTION + 1), "the limit is 8000")])
def test_an_unusable_question_is_refused_before_any_model_call(build, server, question, cause):
    with pytest.raises(InputError, match=cause):
        build(bridge.retriever).ask(question)
    assert server.asked == []


@pytest.mark.parametrize("name", ["Łódź", "東京", "C++ <vector>"])
def test_the_answer_keeps_the_sources_spelling(build, server, name):
    server.script = lambda asked: (
        GOOD if asked.is_judge else f"<answer>{asked.prompt.split('called ')[1].split('.')[0]}"
    )
    assert build(lambda query: [Passage(f"The room is called {name}.")]).ask(f"Is there a {name} room?").text == name


def test_what_the_corpus_does_not_cover_is_declined(front):
    assert front(lambda query: [BRIDGE, FOUNDER]).ask("Who did Ida Varnek marry?").result["status"] == "no_answer"


def test_a_missing_extra_gives_the_install_command(front):
    code = f"import sys; sys.modules[{front.needs!r}] = None; import {front.package}"
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert finished.stderr.endswith(f'pip install "prostep[{front.extra}]"\n')


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("google/flan-t5-base", "google/flan-t5-small"), ("policy", "verifier"), ("t5-plan-1", "other")],
)
def test_an_adapter_made_for_something_else_is_refused(build, tmp_path, ours, theirs):
    manifest = shutil.copytree(BUNDLED / "policy", tmp_path / "adapter") / "prostep.json"
    manifest.write_text(manifest.read_text().replace(f'"{ours}"', f'"{theirs}"'))
    with pytest.raises(ModelError, match=f"'{theirs}', but '{ours}'"):
        build(bridge.retriever, policy=manifest.parent)


def test_a_follow_up_is_answered_by_the_cpu_profile(front):
    assert front(products).chat("Who makes it?", ABOUT_THE_PUMP).text == "Corvane Works"


def test_a_follow_up_is_answered_by_an_llm(build, server):
    def script(asked):
        if asked.is_judge:
            return GOOD
        subject = re.search("assistant: (.*)", asked.prompt)[1]
        return f"<answer>{PUMP.text}</answer>" if PUMP.text in asked.prompt else f"<search>{subject} maker</search>"

    server.script = script
    text, _, sources = build(products).chat("Who makes it?", ABOUT_THE_PUMP)
    assert (text, sources[0]) == ("The Teskal pump is made by Corvane Works [1].", PUMP.text)


def test_thanks_cost_no_search(build, server):
    server.script = lambda asked: "<reply>Gern geschehen!</reply>"
    text, result, sources = build(lambda query: 1 / 0, on_unverified="flag").chat("Danke!", ABOUT_THE_PUMP)
    assert (text, sources, result["cost"]["retrievals"], len(server.asked)) == ("Gern geschehen!", [], 0, 1)


def test_instructions_shape_the_answer_before_it_is_judged(build, server):
    def script(asked):
        shouts = asked["messages"][0]["content"].endswith("Use capitals.")
        return bridge.script(asked).replace(ANSWER, ANSWER.upper() if shouts else ANSWER)

    server.script = script
    assert build(bridge.retriever, instructions="Use capitals.").ask(QUESTION).text == "ŁEBA"
    assert "<answer>ŁEBA</answer>" in server.asked[-1].prompt


def test_markers_are_numbered_as_the_frameworks_sources_are(build, server):
    full = "Ida Varnek was born in Łeba. Her firm, Tessel Works, built the Orlow Bridge."
    server.script = lambda asked: bridge.script(asked).replace(f">{ANSWER}<", f">{full}<")
    text, _, sources = build(lambda query: [VALVE, *bridge.retriever(query)]).ask(QUESTION)
    assert [sources[int(number) - 1] for number in re.findall(r"\[(\d)\]\.", text)] == [FOUNDER.text, BRIDGE.text]


def test_a_call_brings_its_own_retriever_and_leaves_nothing_behind(build, front):
    app = build(lambda query: [])
    answers = [app.ask(QUESTION, retriever) for retriever in (None, front.retriever(bridge.retriever), None)]
    assert [answer.result["status"] for answer in answers] == ["no_answer", "verified", "no_answer"]


def test_an_engine_for_each_request_loads_no_weights_again(front):
    front(bridge.retriever)
    loaded = dict(registry._loaded)
    assert front(products).ask("Who makes the Teskal pump?").text == "Corvane Works"
    assert registry._loaded == loaded


def test_an_engine_for_each_request_remembers_what_the_server_refused(front, server):
    server.script = lambda asked: (
        Reply("stop is not supported", status=400) if "stop" in asked else bridge.script(asked)
    )
    llm = front.client(server)
    assert [front(bridge.retriever, llm=llm).ask(QUESTION).text for _ in range(2)] == [ANSWER] * 2
    assert sum("stop" in asked for asked in server.asked) == 1


@pytest.mark.parametrize("trained", [False, True])
def test_an_llm_picks_a_source_and_a_trained_policy_searches_all(front, server, trained):
    searched = []

    def source(name, passage):
        return Source(name, f"About {name}", front.retriever(lambda query: searched.append(name) or [passage]))

    steps = iter(['<search source="people">Ida Varnek birthplace</search>', bridge.ANSWER_STEP])
    server.script = lambda asked: GOOD if asked.is_judge else next(steps)
    app = front([source("works", BRIDGE), source("people", FOUNDER)], llm=None if trained else front.client(server))
    text, result, _ = app.ask("Where was the founder of Tessel Works born?")
    found = {item["id"]: item["source"] for item in result["sources"] + result["passages"]}
    assert (text, found) == (ANSWER, {"bridge": "works", "founder": "people"})
    assert searched == (
        ["works", "people"] * result["cost"]["retrievals"] if trained else ["works", "people", "people"]
    )
