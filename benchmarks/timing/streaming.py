"""How soon the first sentence of a long answer reaches the reader.

The model is a script on a loopback server that streams 30 tokens a second and never errs. The verifier is a function
that accepts what the passage states, after a pause that stands for a served model. So the figures measure prostep's own
delay, and say nothing about quality. It needs the development dependencies.
"""

import argparse
import json
import re
import time
from asyncio import Runner
from collections.abc import AsyncIterator, Callable, Iterable, Iterator

from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI
from llama_index.llms.openai_like import OpenAILike

from benchmarks.harness.report import Table, spread
from benchmarks.timing import scripted
from benchmarks.timing.latency import CorpusRetriever, require
from langchain_prostep import ProStepRunnable
from llama_index_prostep import ProStepQueryEngine
from prostep import AnswerDelta, OpenAIChat, Passage, ProStep, Trajectory
from prostep.cli.common import positive
from prostep.text.sentences import sentences

TOKENS_A_SECOND = 30
TOKEN = re.compile(r"\s*(?:\w+|\S)")
"""A word or a mark counts as one token."""

QUESTION = "What is known about the Lantern Bridge?"
ANSWER = (
    "The Lantern Bridge crosses the river at the north end of Saltmere. It was designed by Odile Fenmarch, who was "
    "born there. Work on it began in the spring of 1908. It was opened to carts and walkers three years later. Its "
    "five arches are built of grey stone from the hills. Each pier carries a lamp, which gives the bridge its name. "
    "The lamps burned oil until they were wired in 1931. A flood took away the east ramp in the winter of 1953. The "
    "town rebuilt it with the same stone. Today the bridge is closed to all but walkers and cyclists."
)
THOUGHT = "The first document describes the bridge, its designer and its history."
REPLY = f"<thought>{THOUGHT}</thought>\n<answer>{ANSWER}</answer>"
NO_WAIT = "no-wait"
"""The name of a model whose first token comes with no wait."""


class Handler(scripted.Handler):
    """Writes the reply at a steady rate after the usual wait, and sends it as it goes if a stream was asked for."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        tokens = TOKEN.findall(REPLY)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if request.get("stream") else "application/json")
        self.send_header("Connection", "close")
        self.end_headers()
        started = time.monotonic() + (0 if request["model"] == NO_WAIT else scripted.DELAY)
        for count, token in enumerate(tokens, 1):
            time.sleep(max(0.0, started + count / TOKENS_A_SECOND - time.monotonic()))
            if request.get("stream"):
                body = completion("delta", token, "stop" if count == len(tokens) else None)
                self.wfile.write(f"data: {body}\n\n".encode())
        self.wfile.write(
            ("data: [DONE]\n\n" if request.get("stream") else completion("message", REPLY, "stop")).encode()
        )


def completion(field: str, text: str, reason: str | None) -> str:
    choice = {"index": 0, field: {"role": "assistant", "content": text}, "finish_reason": reason}
    return json.dumps({"id": "1", "model": "scripted", "choices": [choice]})


def search(query: str) -> list[Passage]:
    return [Passage(ANSWER, "Lantern Bridge")]


def readers(url: str, loop: Runner, verdict_seconds: float) -> dict[str, Callable[[], Iterable[str]]]:
    """Return each way to ask, as a function that gives the reader's pieces."""

    def verifier(trajectory: Trajectory) -> bool:
        time.sleep(verdict_seconds)
        return all(sentence in ANSWER for sentence in sentences(trajectory.steps[-1].answer or ""))

    core = ProStep(search, llm=OpenAIChat("scripted", base_url=url, api_key="none"), verifier=verifier)
    at_once = ProStep(search, llm=OpenAIChat(NO_WAIT, base_url=url, api_key="none"), verifier=verifier)
    llm = OpenAILike(model="scripted", api_base=url, api_key="none", is_chat_model=True)
    engine = ProStepQueryEngine(CorpusRetriever(search), llm, verifier=verifier, stream_sentences=True)
    chain = ProStepRunnable(
        retriever=RunnableLambda(lambda query: [Document(ANSWER)]),
        llm=ChatOpenAI(model="scripted", base_url=url, api_key="none"),
        verifier=verifier,
        stream_sentences=True,
    )

    def texts(events: Iterable[object]) -> Iterator[str]:
        return (event.text for event in events if isinstance(event, AnswerDelta))

    def on_loop(events: AsyncIterator[object]) -> Iterator[object]:
        async def following() -> object:
            return await anext(events, None)

        return iter(lambda: loop.run(following()), None)

    return {
        "`ask`, which does not stream": lambda: [core.ask(QUESTION).text],
        "`stream_answer`": lambda: texts(core.stream_answer(QUESTION)),
        "`astream_answer`": lambda: texts(on_loop(core.astream_answer(QUESTION))),
        "LlamaIndex": lambda: engine.query(QUESTION).response_gen,
        "LangChain": lambda: (chunk["answer"] for chunk in chain.stream(QUESTION) if "answer" in chunk),
        "`stream_answer`, from a server that does not wait": lambda: texts(at_once.stream_answer(QUESTION)),
    }


def timed(name: str, read: Callable[[], Iterable[str]]) -> tuple[float, float]:
    """Return the seconds until the first piece, and until the last."""
    started = time.perf_counter()
    pieces = [(piece, time.perf_counter() - started) for piece in read()]
    text = "".join(piece for piece, _ in pieces)
    require(text.replace(" [1]", "") == ANSWER, f"{name} gave {text!r}")
    return pieces[0][1], pieces[-1][1]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repeats", type=positive, default=5)
    parser.add_argument("--verdict-ms", type=positive, default=300, help="how long the verifier takes")


def run(options: argparse.Namespace) -> Iterator[Table]:
    with scripted.scripted_server(Handler) as (url, _), Runner() as loop:
        ways = readers(url, loop, options.verdict_ms / 1000)
        rounds = [{name: timed(name, read) for name, read in ways.items()} for _ in range(options.repeats)]
    rows = []
    for name in ways:
        firsts, wholes = zip(*(times[name] for times in rounds), strict=True)
        shares = [first / whole for first, whole in zip(firsts, wholes, strict=True)]
        rows.append((name, spread(firsts), spread(wholes), spread(shares)))
    caption = (
        f"The reply has {len(TOKEN.findall(REPLY))} tokens, and its answer {len(sentences(ANSWER))} sentences. "
        f"A verdict takes {options.verdict_ms} ms. Each figure is the median and the range of {options.repeats} runs."
    )
    yield Table("first_sentence", ("through", "first sentence, s", "whole answer, s", "ratio"), rows, caption)
