from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prostep import Budget, InputError, ProStep, UnreachableError
from prostep.models.chat.base import ChatModel, ChatReply
from prostep.search import STRATEGIES
from tests.support import bridge
from tests.support.server import Reply


@pytest.mark.parametrize(
    ("limit", "value"), [("model_calls", 4), ("retrievals", 2), ("tokens", 3500), ("depth", 3), ("seconds", 2)]
)
def test_the_last_of_a_budget_goes_to_an_answer(server, llm, limit, value):
    def script(asked):
        if asked.is_judge:
            return bridge.GOOD
        return (
            bridge.ANSWER_STEP if "No more searches" in asked.prompt else f"<search>Varnek {len(server.asked)}</search>"
        )

    server.script = script
    ample = {"model_calls": 10**6, "retrievals": 10**6, "tokens": 10**9, "depth": 200}
    if limit == "seconds":
        server.script = lambda asked: Reply(script(asked), delay=0 if "No more searches" in asked.prompt else 60)
    result = ProStep(bridge.retriever, llm=llm, budget=Budget(**ample | {limit: value})).ask(bridge.QUESTION)
    assert (result.answer, result.stop_reason) == (bridge.ANSWER, limit)


@pytest.mark.parametrize("limits", [{"tokens": 0}, {"model_calls": 1.5}, {"seconds": float("inf")}, {"depth": 1}])
def test_a_limit_must_be_finite_and_usable(limits):
    with pytest.raises(InputError, match=next(iter(limits))):
        Budget(**limits)


class Busy(Exception):
    status_code = 503
    response = SimpleNamespace(headers={"retry-after": "0"})


class Cycle(ChatModel):
    """Gives its replies in turn, for ever."""

    def __init__(self, replies):
        super().__init__("cycle", max_concurrency=1)
        self.replies, self.calls = replies, 0

    def call(self, request, context):
        self.calls += 1
        reply = self.replies[self.calls % len(self.replies)]
        if reply is Busy:
            raise Busy
        return self.reply(request, reply.text, {"finish_reason": "length" if reply.cut_off else "stop"}, (None, None))


FRAGMENTS = [
    "<think>",
    "</think>",
    "<search>",
    "</search>",
    "<answer>",
    "</answer>",
    "<reply>",
    "<documents>",
    "Varnek",
    "x",
]
STEPS = [bridge.SEARCH_STEP, bridge.ANSWER_STEP, "<search>a</search>", "<search>b</search>", "<answer>Oslo</answer>"]
PATH_VERDICTS = [
    "\n".join(f"Step: {number}\n{bridge.BAD if number == bad else bridge.GOOD}" for number in range(2, 7))
    for bad in (None, 2, 3)
]


def models(texts):
    noise = st.lists(st.sampled_from([*FRAGMENTS, "\nLabel: 1"]), max_size=6).map("".join)
    whole = st.builds(ChatReply, st.sampled_from(texts))
    return st.lists(whole | whole | st.builds(ChatReply, noise, st.booleans()) | st.just(Busy), min_size=1).map(Cycle)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    policy=models(STEPS),
    verifier=models([bridge.GOOD, bridge.GOOD, bridge.BAD, *PATH_VERDICTS]),
    strategy=st.sampled_from(list(STRATEGIES)),
    checking=st.sampled_from(["auto", "path", "every", "adaptive", "answer"]),
    budget=st.builds(
        Budget,
        st.integers(1, 30),
        st.integers(1, 6),
        st.integers(1, 30).map(lambda n: 900 * n),
        depth=st.integers(2, 6),
    ),
)
def test_no_replies_overrun_a_budget_hang_or_verify_an_unjudged_step(policy, verifier, strategy, checking, budget):
    queries = []
    engine = ProStep(
        lambda query: queries.append(query) or bridge.retriever(query),
        policy=policy,
        verifier=verifier,
        strategy=strategy,
        checking=checking,
        budget=budget,
    )
    try:
        result = engine.ask(bridge.QUESTION)
    except UnreachableError:
        assert Busy in policy.replies
    else:
        assert result.stop_reason != "seconds"
        assert (result.cost.policy_calls, result.cost.verifier_calls) == (policy.calls, verifier.calls)
        assert result.cost.input_tokens + result.cost.output_tokens <= budget.tokens
        assert len(result.steps) <= budget.depth
        if result.status == "verified":
            assert {step.label for step in result.steps} == {"good"}
            assert result.answer.strip()
            assert verifier.calls
    assert policy.calls + verifier.calls <= budget.model_calls
    assert len(queries) <= budget.retrievals
