"""Three ways to answer with one chat model and one retriever: prostep, and each framework's stock way."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import openai
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from llama_index.core import QueryBundle
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.llms.openai_like import OpenAILike

from benchmarks.harness.llama_retriever import CorpusRetriever
from benchmarks.harness.questions import PATIENCE
from prostep import Budget, Corpus, OpenAIChat, ProStep, Step, Trajectory
from prostep.evidence.answer_kinds import with_kind
from prostep.formats.questions import Question

_SHORT = "Give only the answer, in as few words as possible."
_AGENT = "Answer the user's question from the documents that the search tool finds. If they do not answer it, say so."


@dataclass(frozen=True)
class Setup:
    """What every system is given."""

    corpus: Corpus
    base_url: str
    model: str
    judge: str
    short: bool
    """Whether the gold answers are a few words, which every system is then asked for."""


@dataclass
class Outcome:
    """What a system made of a question, and what that cost."""

    guess: str | None = None
    """The answer, shown or not. None if it declined."""
    shown: bool = False
    unmarked: bool = False
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    by: str = ""
    """The names of the model and the judge."""

    def client(self) -> Any:
        """Return an HTTP client whose calls are counted here."""

        def count(response: Any) -> None:
            response.read()
            usage = response.raise_for_status().json()["usage"]
            self.calls += 1
            self.input_tokens += usage["prompt_tokens"]
            self.output_tokens += usage["completion_tokens"]

        return openai.DefaultHttpxClient(event_hooks={"response": [count]})

    def told(self, question: Question, text: str) -> "Outcome":
        """Take a reply that goes to the reader as it is. A refusal is recognised as prostep's own would be."""
        if not with_kind(Trajectory(question.text, (Step(answer=text),))).steps[-1].declines:
            self.guess, self.shown, self.unmarked = text, True, True
        return self


def by_prostep(question: Question, setup: Setup) -> Outcome:
    policy, judge = (OpenAIChat(name, base_url=setup.base_url, timeout=PATIENCE) for name in (setup.model, setup.judge))
    style = "short" if setup.short else "full"
    engine = ProStep(setup.corpus, llm=policy, verifier=judge, budget=Budget(seconds=PATIENCE), answer_style=style)
    result = engine.ask(question.text, history=question.history)
    cost, shown = result.cost, result.answer is not None
    calls = cost.policy_calls + cost.verifier_calls
    return Outcome(result.best_guess, shown, result.status == "verified", calls, cost.input_tokens, cost.output_tokens)


def by_query_engine(question: Question, setup: Setup) -> Outcome:
    """The engine keeps no conversation, so it reads that with the question, and searches with the last two turns."""
    outcome = Outcome()
    llm = OpenAILike(
        model=setup.model,
        api_base=setup.base_url,
        api_key="none",
        is_chat_model=True,
        context_window=128_000,
        timeout=PATIENCE,
        http_client=outcome.client(),
    )
    engine = RetrieverQueryEngine.from_args(CorpusRetriever(setup.corpus), llm=llm)
    turns = [*(text for role, text in question.history if role == "user"), question.text]
    lines = [*(f"{role}: {text}" for role, text in question.history), question.text, *[_SHORT] * setup.short]
    response = engine.synthesize(QueryBundle("\n".join(lines)), engine.retrieve(QueryBundle(" ".join(turns[-2:]))))
    return outcome.told(question, str(response))


def by_agent(question: Question, setup: Setup) -> Outcome:
    def search(query: str) -> str:
        """Search the documents."""
        found = enumerate(setup.corpus(query), 1)
        return "\n".join(f"Doc {number}: {' '.join(passage.whole.split())}" for number, passage in found)

    outcome = Outcome()
    model = ChatOpenAI(
        model=setup.model, base_url=setup.base_url, api_key="none", timeout=PATIENCE, http_client=outcome.client()
    )
    agent = create_agent(model, [search], system_prompt=" ".join([_AGENT, *[_SHORT] * setup.short]))
    state = agent.invoke({"messages": [*question.history, ("user", question.text)]})
    return outcome.told(question, state["messages"][-1].text)


SYSTEMS: dict[str, Callable[[Question, Setup], Outcome]] = {
    "prostep": by_prostep,
    "llama-index": by_query_engine,
    "langchain": by_agent,
}
