"""What checking every step costs in calls, tokens and waiting, with a model behind a server.

The model is a script on a loopback server that takes 300 ms a call and never errs. So the figures measure prostep's
own overhead on clean answers, and say nothing about quality. It needs the development dependencies.
"""

import argparse
import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from llama_index.core import get_response_synthesizer
from llama_index.core.indices.query.query_transform.base import StepDecomposeQueryTransform
from llama_index.core.query_engine import MultiStepQueryEngine, RetrieverQueryEngine
from llama_index.llms.openai_like import OpenAILike

from benchmarks.harness import paths
from benchmarks.harness.llama_retriever import CorpusRetriever
from benchmarks.harness.report import Table, spread
from benchmarks.timing.scripted import FIRST_FACT, FIRST_HOP, SECOND_FACT, TWO_HOPS, Tally, scripted_server
from prostep import Corpus, OpenAIChat, ProStep, Result
from prostep.cli.common import positive

CROWD = 32


def multi_step_engine(corpus: Corpus, url: str, **settings: Any) -> MultiStepQueryEngine:
    llm = OpenAILike(model="scripted", api_base=url, api_key="none", is_chat_model=True, context_window=128_000)
    return MultiStepQueryEngine(
        RetrieverQueryEngine.from_args(CorpusRetriever(corpus), llm=llm),
        StepDecomposeQueryTransform(llm),
        get_response_synthesizer(llm=llm),
        index_summary="Notes about a town",
        **settings,
    )


def timed(repeats: int, *runs: Callable[[], object]) -> list[list[float]]:
    """Return each run's seconds. They take turns, so that drift hits all alike, after a round that warms up."""

    def seconds(run: Callable[[], object]) -> float:
        started = time.perf_counter()
        run()
        return time.perf_counter() - started

    rounds = [[seconds(run) for run in runs] for _ in range(repeats + 1)]
    return [list(times) for times in zip(*rounds[1:], strict=True)]


def require(condition: bool, what: str) -> None:
    """Stop unless a condition holds, since a run that left the script has measured other work."""
    if not condition:
        raise SystemExit(f"the run was not clean: {what}")


def one_question(corpus: Corpus, url: str, tally: Tally, repeats: int) -> Table:
    llm = OpenAIChat("scripted", base_url=url, api_key="none")
    tree, greedy = ProStep(corpus, llm=llm), ProStep(corpus, llm=llm, strategy="greedy")
    peer, told = multi_step_engine(corpus, url), multi_step_engine(corpus, url, num_steps=2)
    work: list[tuple[str, int, Callable[[], str | None]]] = [
        ("`tree`", 1, lambda: tree.ask(FIRST_HOP).best_guess),
        ("`tree`", 2, lambda: tree.ask(TWO_HOPS).best_guess),
        ("`greedy`", 2, lambda: greedy.ask(TWO_HOPS).best_guess),
        ("`MultiStepQueryEngine`", 2, lambda: str(peer.query(TWO_HOPS))),
        ("`MultiStepQueryEngine`, `num_steps=2`", 2, lambda: str(told.query(TWO_HOPS))),
    ]
    seconds = timed(repeats, *(run for _, _, run in work))
    rows = []
    for (name, hops, run), times in zip(work, seconds, strict=True):
        tally()
        require((answer := run()) == (FIRST_FACT, SECOND_FACT)[hops - 1], f"{name} answered {answer!r}")
        rows.append((name, hops, *(f"{count:,}" for count in tally()), spread(times)))
    extra = [1000 * (judged - plain) for judged, plain in zip(seconds[1], seconds[2], strict=True)]
    caption = f"On two hops, over {repeats} runs, `tree` takes {spread(extra, 0)} ms longer than `greedy`."
    return Table("calls", ("engine", "hops", "calls", "tokens in", "tokens out", "seconds"), rows, caption)


def many_questions(corpus: Corpus, url: str, repeats: int) -> Table:
    engine = ProStep(corpus, llm=OpenAIChat("scripted", base_url=url, api_key="none"))

    async def gathered(questions: list[str]) -> list[Result]:
        return await asyncio.gather(*map(engine.aask, questions))

    def row(name: str, ask: Callable[[list[str]], list[Result]]) -> tuple[str, ...]:
        def run(count: int) -> None:
            # Numbered, so that no cache could answer one from another.
            results = ask([f"{TWO_HOPS} ({number})" for number in range(count)])
            require(all(result.status == "verified" for result in results), f"{name} left an answer unverified")

        alone, crowd = timed(repeats, lambda: run(1), lambda: run(CROWD))
        return name, spread(alone), spread(crowd), spread([many / one for one, many in zip(alone, crowd, strict=True)])

    with asyncio.Runner() as loop, ThreadPoolExecutor(CROWD) as pool:
        return Table(
            "crowd",
            ("two-hop questions, through", "1 question, s", f"{CROWD} at once, s", "ratio"),
            [
                row("`aask` with `gather`", lambda questions: loop.run(gathered(questions))),
                row("`ask` on threads", lambda questions: list(pool.map(engine.ask, questions))),
                row("`ask_many`", engine.ask_many),
            ],
        )


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repeats", type=positive, default=9)


def run(options: argparse.Namespace) -> Iterator[Table]:
    corpus = Corpus(paths.EXAMPLE_NOTES)
    with scripted_server() as (url, tally):
        yield one_question(corpus, url, tally, options.repeats)
        yield many_questions(corpus, url, options.repeats)
