"""For any replies and verdicts, on every front end: what is shown unmarked was judged good, word for word."""

import asyncio
import json
import re
from random import Random

import pytest
from fastapi.testclient import TestClient
from langchain.agents import create_agent
from langchain_core.runnables.utils import add
from langchain_core.tools import tool

from langchain_prostep import ProStepRunnable, ProStepTool, StepVerifierMiddleware
from llama_index_prostep import ProStepChatEngine, ProStepQueryEngine
from prostep import OpenAIChat, ProStep
from prostep.cli import main
from prostep.engine.factory import make_verifier
from prostep.results.result import NOTICES
from prostep.server.app import make_app
from tests.frameworks.fronts import LangChain, LlamaIndex
from tests.support import bridge
from tests.support.moves import judged_steps, verdicts
from tests.support.server import Reply

SEEDS = range(20)
TAGS = ("answer", "answer", "answer", "partial", "correction", "decline", "clarify", "reply")
SENTENCES = (
    bridge.BRIDGE.text,
    "Tessel Works built the Orlow Bridge [1].",
    "Ida Varnek founded Tessel Works【7:1†notes.pdf】.",
    "The gate returns [503].",
    "Its weight lies in [0, 1], as readings[0] shows.",
    "The documents do not say where she lived.",
    "Which bridge do you mean?",
    "Take 4000 mg.",
    '{"firm": "Tessel Works"}',
    "| Firm | Bridge |\n|---|---|\n| Tessel Works | Orlow Bridge |",
)


class Models:
    """Random replies and verdicts. It keeps its own record of what it accepted, so no result is taken on trust."""

    def __init__(self, seed):
        self.seed, self.accepted = seed, set()
        self.question = ("Hi, Orlow Bridge", bridge.QUESTION, bridge.QUESTION)[seed % 3]
        self.strategy = Random(seed).choice(["tree", "tree", "best_of_n", "mcts"])

    def __call__(self, asked):
        random = Random(f"{self.seed} {asked['messages']}")  # calls overlap, so their order must not matter
        if asked.is_judge:
            return self._verdict(asked, random)
        words = "\n\n".join(random.sample(SENTENCES, random.randint(1, 2)))
        if "tools" in asked:
            searched = any(message["role"] == "tool" for message in asked["messages"])
            return words if searched else Reply(calls=[("search", {"query": self.question})])
        tag, search = random.choice(TAGS), f"<search>Varnek {random.randrange(9)}</search>"
        return random.choices([f"<{tag}>{words}</{tag}>", search, words], [8, 1, 1])[0]

    def _verdict(self, asked, random):
        odds = ([6, 3, 1], [1, 8, 1], [0, 1, 3], [0, 1, 0])[self.seed % 4]
        labels = {step: random.choices(["good", "bad", "filtered"], odds)[0] for step in judged_steps(asked)}
        if "filtered" in labels.values():
            return Reply("Filtered.", status=400)
        for step, label in labels.items():
            if label == "good" and (action := re.fullmatch(r"<(\w+)>(.*)</\1>", step, re.DOTALL)):
                self.accepted.add(unmarked(action[2]))
        return verdicts(asked, lambda step: labels[step] == "good")


def unmarked(text):
    return re.sub(r" (?:\[[1-9]\])+|【.*?】", "", text)


def core(server, settings):
    return ProStep(bridge.retriever, llm=OpenAIChat("scripted", base_url=server.url), **settings)


@pytest.fixture
def fronts(server, capsys):
    """Each takes a question and settings, and returns the text that a reader gets."""
    llm, nodes = LlamaIndex.client(server), LlamaIndex.retriever(bridge.retriever)
    parts = {"llm": LangChain.client(server), "retriever": LangChain.retriever(bridge.retriever)}

    def chat(question, settings, streams=False):
        engine = ProStepChatEngine(nodes, llm, **settings)
        text = "".join(engine.stream_chat(question).response_gen) if streams else engine.chat(question).response
        assert engine.chat_history[-1].content == text
        return text

    def agent(question, settings):
        search = tool("search", description="Search the notes.")(lambda query: bridge.BRIDGE.text)
        graph = create_agent(parts["llm"], [search], middleware=[StepVerifierMiddleware(parts["llm"])])
        return graph.invoke({"messages": [("user", question)]})["messages"][-1].text

    def command(question, settings):
        model = "--model", "scripted", "--base-url", server.url, "--strategy", settings["strategy"]
        assert main(["ask", question, "--retriever", "tests.support.bridge:retriever", *model]) == 0
        return capsys.readouterr().out.rpartition("\nstatus: ")[0]

    def service(question, settings, stream=False):
        judge = make_verifier(None, OpenAIChat("scripted", base_url=server.url), "every", None)
        with TestClient(
            make_app({"every": judge}, core(server, settings), key="", max_queue=4), "http://localhost"
        ) as app:
            reply = app.post("/v1/ask", json={"question": question, "stream": stream})
        last = json.loads(reply.raise_for_status().text.splitlines()[-1])
        return (last["result"] if stream else last)["text"]

    return {
        "core": lambda q, s: core(server, s).ask(q).text,
        "core async": lambda q, s: asyncio.run(core(server, s).aask(q)).text,
        "core batch": lambda q, s: core(server, s).ask_many([q])[0].text,
        "query engine": lambda q, s: str(ProStepQueryEngine(nodes, llm, **s).query(q)),
        "query stream": lambda q, s: "".join(ProStepQueryEngine(nodes, llm, streaming=True, **s).query(q).response_gen),
        "query tool": lambda q, s: (
            ProStepQueryEngine(nodes, llm, **s).as_tool()(q).content.partition("\n\nSources:\n")[0]
        ),
        "chat": chat,
        "chat stream": lambda q, s: chat(q, s, streams=True),
        "runnable": lambda q, s: ProStepRunnable(**parts, **s).invoke(q)["answer"],
        "runnable stream": lambda q, s: add(ProStepRunnable(**parts, **s).stream(q))["answer"],
        "tool": lambda q, s: ProStepTool(**parts, **s).invoke({"question": q}).partition("\n\nSources:\n")[0],
        "middleware": agent,
        "command": command,
        "service": service,
        "service stream": lambda q, s: service(q, s, stream=True),
    }


@pytest.mark.parametrize(
    "name",
    [
        *("core", "core async", "core batch", "query engine", "query stream", "query tool", "chat", "chat stream"),
        *("runnable", "runnable stream", "tool", "middleware", "command", "service", "service stream"),
    ],
)
def test_text_that_is_shown_unmarked_was_judged_good(server, fronts, name):
    seen = set()
    for seed in SEEDS:
        server.script = models = Models(seed)
        text = fronts[name](models.question, {"strategy": models.strategy})
        if text in NOTICES.values():
            seen.add("notice")
        elif text.startswith(NOTICES["unverified"].rstrip()):
            seen.add("marked")
        else:
            seen.add("unmarked")
            assert unmarked(text) in models.accepted, f"seed {seed}"
    assert seen == {"notice", "marked", "unmarked"}
