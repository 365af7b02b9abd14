"""What a server can do to a call."""

import threading

import pytest

from prostep import Budget, InputError, ModelError, OpenAIChat, Passage, ProStep, UnreachableError
from prostep.runtime.meter import MAX_RETRIES
from tests.support import bridge
from tests.support.server import Reply

NOW = {"Retry-After": "0"}


def ask(llm, retriever=bridge.retriever, **settings):
    return ProStep(retriever, llm=llm, **settings).ask(bridge.QUESTION)


def test_invented_passages_are_never_sources(server, llm):
    invention = "<documents>Doc 9(Title: Ida) Ida was born in Oslo.</documents><answer>Oslo</answer>"
    server.script = lambda asked: bridge.script(asked) + ("" if asked.is_judge else invention)
    result = ask(llm)
    assert result.answer == bridge.ANSWER
    assert "Oslo" not in str(result.to_dict()) + str(server.asked)


@pytest.mark.parametrize("stump", ["<search>Ida Var", "<answer>Łe", "<think>Let me think about"])
def test_a_cut_off_step_is_asked_for_again_with_more_room(server, llm, stump):
    server.script = lambda asked: (
        Reply(stump, "length") if not asked.is_judge and asked["max_tokens"] < 1000 else bridge.script(asked)
    )
    result = ask(llm)
    assert (result.status, result.answer, result.tree) == ("verified", bridge.ANSWER, ())


@pytest.mark.parametrize("text", [None, "", "It is Oslo, I think.", "<think>Hmm.</think>"])
def test_no_step_is_retried_and_then_reported(server, llm, text):
    server.script = lambda asked: Reply(text)
    result = ask(llm)
    assert (result.status, result.answer) == ("no_answer", None)
    assert result.warnings == ("scripted wrote no search and no answer",)
    assert 0 < sum("(Try " in asked.prompt for asked in server.asked) <= MAX_RETRIES


@pytest.mark.parametrize("option", ["stop", "n", "logprobs", "temperature", "max_tokens"])
def test_a_refused_option_is_dropped_and_remembered(server, llm, option):
    refusal = Reply(f"Unsupported parameter: '{option}'", status=400)
    server.script = lambda asked: refusal if option in asked else bridge.script(asked)
    assert ask(llm).status == "verified"
    server.asked.clear()
    assert ask(llm).status == "verified"
    assert not any(option in asked for asked in server.asked)


def test_a_prompt_that_is_too_long_is_shortened_and_nothing_is_remembered(server, llm):
    def retriever(query):
        return [Passage("The mill was grey. " * 200 + item.text, item.title) for item in bridge.retriever(query)]

    refusal = Reply("This model's maximum context length is 900 tokens; lower max_tokens", status=400)
    server.script = lambda asked: refusal if len(asked.prompt) > 3000 else bridge.script(asked)
    result = ask(llm, retriever)
    assert (result.status, result.answer, llm.learned.refused) == ("verified", bridge.ANSWER, set())
    server.script, server.asked = bridge.script, []
    ask(llm, retriever)
    assert len(server.asked[0].prompt) > 3000


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_passing_fault_is_retried(server, llm, status):
    server.script = lambda asked: (
        Reply("busy", status=status, headers=NOW) if len(server.asked) < 3 else bridge.script(asked)
    )
    assert ask(llm).status == "verified"


def test_a_server_that_stays_down_is_an_error_after_bounded_retries(server, llm):
    server.script = lambda asked: Reply("overloaded", status=503, headers=NOW)
    with pytest.raises(UnreachableError, match="overloaded"):
        ask(llm)
    assert len(server.asked) <= 3 + MAX_RETRIES


def test_a_hung_call_times_out_and_is_made_again(server):
    server.script = lambda asked: Reply(delay=60) if len(server.asked) == 1 else bridge.script(asked)
    assert ask(OpenAIChat("scripted", base_url=server.url, timeout=1)).answer == bridge.ANSWER


def test_a_hung_call_does_not_outlast_the_budget(server, llm):
    server.script = lambda asked: Reply(delay=60)
    result = ask(llm, budget=Budget(seconds=0.3))
    assert (result.status, result.stop_reason) == ("no_answer", "seconds")


@pytest.mark.parametrize("checking", ["auto", "every"])
def test_one_failed_sibling_does_not_lose_the_others(server, llm, checking):
    def script(asked):
        if asked.is_judge:
            return bridge.BAD if "Oslo" in asked.prompt else bridge.GOOD
        if "attempt 2" in asked.prompt:
            return Reply("broken", status=500, headers=NOW)
        return f"<answer>{'Tessel Works' if 'attempt 3' in asked.prompt else 'Oslo'}</answer>"

    server.script = script
    result = ask(llm, checking=checking)
    assert (result.status, result.answer) == ("verified", "Tessel Works")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply("Incorrect API key: hunter2-secret", status=401), "refused the API key"),
        (Reply("The model does not exist", status=404), "was not found"),
        (Reply("Invalid model name passed", status=400), "was not found"),
    ],
)
def test_a_wrong_key_or_model_is_an_error_at_once(server, reply, cause):
    server.script = lambda asked: reply
    with pytest.raises(ModelError, match=cause) as caught:
        ask(OpenAIChat("scripted", base_url=server.url, api_key="hunter2-secret"))
    assert len(server.asked) == 1
    assert "hunter2" not in str(caught.value)


def test_calls_in_flight_are_bounded(server):
    slots, overfull = threading.Semaphore(2), []

    def script(asked):
        overfull.append(not slots.acquire(blocking=False))
        threading.Event().wait(0.01)
        slots.release()
        return bridge.script(asked)

    server.script = script
    engine = ProStep(bridge.retriever, llm=OpenAIChat("scripted", base_url=server.url, max_concurrency=2))
    assert {result.status for result in engine.ask_many([bridge.QUESTION] * 8)} == {"verified"}
    assert not any(overfull)


def test_content_in_blocks_and_a_null_logprob_are_read(server, llm):
    tokens = [{"token": "1", "logprob": 0.0, "top_logprobs": [{"token": "0", "logprob": None}]}]
    server.script = lambda asked: Reply([{"type": "text", "text": bridge.script(asked)}], logprobs=tokens)
    assert ask(llm).status == "verified"


def test_a_malformed_base_url_is_named():
    with pytest.raises(InputError, match="base URL"):
        OpenAIChat("scripted", base_url="http://127.0.0.1:port/v1")


@pytest.mark.parametrize("setting", ["max_tokens", "context_window"])
@pytest.mark.parametrize("value", [0, True, "4096"])
def test_a_number_of_tokens_is_checked(server, setting, value):
    with pytest.raises(InputError, match=f"{setting} must be a positive whole number"):
        OpenAIChat("scripted", base_url=server.url, **{setting: value})


def test_a_flagged_question_does_not_end_a_batch(server, llm):
    flagged = Reply("This model requires moderation, and your input was flagged", status=403)
    server.script = lambda asked: flagged if "knife" in asked.prompt else bridge.script(asked)
    results = ProStep(bridge.retriever, llm=llm).ask_many(["Who made the knife?", bridge.QUESTION])
    assert [result.status for result in results] == ["error", "verified"]


def test_an_error_that_names_an_option_by_chance_teaches_nothing(server, llm):
    server.script = lambda asked: Reply("Cannot parse the words 'stop here'", status=400)
    with pytest.raises(ModelError, match="Cannot parse"):
        ask(llm)
    assert llm.learned.refused == set()


def test_a_reply_that_ends_in_an_error_is_asked_for_again(server, llm):
    server.script = lambda asked: Reply("<answer>Os", "error") if len(server.asked) == 1 else bridge.script(asked)
    result = ask(llm)
    assert (result.answer, result.tree) == (bridge.ANSWER, ())


def test_a_server_that_asks_for_an_hours_pause_is_given_up_on(server, llm):
    server.script = lambda asked: Reply("Daily limit", status=429, headers={"Retry-After": "3600"})
    with pytest.raises(UnreachableError, match="Daily limit"):
        ask(llm)


@pytest.mark.parametrize("refusal", ["max_tokens is too large", "The maximum context length is 4096 tokens"])
def test_a_raised_limit_that_the_server_refuses_is_lowered_and_the_prompt_stays_whole(server, llm, refusal):
    def script(asked):
        if asked["max_tokens"] > 4000:
            return Reply(refusal, status=400)
        return (
            Reply("", "length")
            if asked["max_tokens"] < 2000
            else f"<think>{'Hmm. ' * 1500}</think>{bridge.script(asked)}"
        )

    server.script = script
    result = ask(llm)
    assert (result.status, result.warnings) == ("verified", ())
    assert [asked["max_tokens"] for asked in server.asked] == [400, 6400, 3200, 3200, 3200]


def test_a_users_limit_as_large_as_the_budget_does_not_stop_the_search(server):
    llm = OpenAIChat("scripted", base_url=server.url, max_tokens=128_000)
    assert ask(llm, budget=Budget(tokens=20_000)).status == "verified"
