"""One suite for every client. A test leaves a client out only if its API or its settings lack the thing tested."""

import json
from dataclasses import replace

import pytest

from prostep import ModelError, UnreachableError
from tests.providers.apis import KEY, Raw, Turn
from tests.providers.clients import CLIENTS
from tests.support import bridge

VERIFIED = ("verified", bridge.ANSWER)


def clients(where=lambda client: True):
    chosen = list(filter(where, CLIENTS))
    return pytest.mark.parametrize("client", chosen, ids=[client.name for client in chosen])


def outcome(result):
    return result.status, result.answer


def padded(sentences, sentence="The mill was grey. "):
    return lambda query: [
        replace(found, text=f"{found.text} {sentence * sentences}") for found in bridge.retriever(query)
    ]


def was_cut(result):
    return any("were cut to fit" in warning for warning in result.warnings)


@clients()
@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_two_hops_are_verified_and_every_token_is_counted(client, server, is_async):
    server.script = lambda asked: Turn(bridge.script(asked), thinking=30, cached=asked.tokens - 12)
    result = client.ask(client.build(server.root), is_async=is_async)
    assert (outcome(result), result.warnings, len(server.asked)) == (VERIFIED, (), 3)
    assert result.cost.input_tokens == sum(asked.tokens for asked in server.asked)
    assert result.cost.output_tokens == sum(asked.written for asked in server.asked)


@clients()
def test_a_model_that_thinks_is_cut_off_once_at_most(client, server):
    server.script = lambda asked: Turn(bridge.script(asked), thinking=2000)
    llm = client.build(server.root)
    assert [outcome(client.ask(llm)) for _ in range(2)] == [VERIFIED] * 2
    assert all(asked["max_tokens"] > 2000 for asked in server.asked[1:])
    assert len(server.asked) <= 7


@clients()
def test_the_users_reply_limit_is_kept_and_is_named_if_it_is_too_low(client, server):
    llm = client.build(server.root, **{client.limit: 1000})
    assert outcome(client.ask(llm)) == VERIFIED
    server.script = lambda asked: Turn(bridge.script(asked), thinking=2000)
    result = client.ask(llm)
    assert outcome(result) == ("no_answer", None)
    assert "raise its limit of 1000 tokens" in result.warnings[0]
    assert {asked["max_tokens"] for asked in server.asked} == {1000}


@clients(lambda client: not client.name.startswith("OpenAIChat") and client.api != "anthropic")
def test_the_users_temperature_is_kept(client, server):
    assert outcome(client.ask(client.build(server.root, temperature=0.6))) == VERIFIED
    assert {asked["temperature"] for asked in server.asked} == {0.6}


@clients(lambda client: client.api != "anthropic")
def test_a_refused_temperature_is_sent_once(client, server):
    def script(asked):
        refusal = asked.api.invalid("Unsupported value: 'temperature' does not support 0 with this model.")
        return refusal if "temperature" in asked else bridge.script(asked)

    server.script, llm = script, client.build(server.root)
    assert [outcome(client.ask(llm)) for _ in range(2)] == [VERIFIED] * 2
    assert sum("temperature" in asked for asked in server.asked) == 1


@clients(lambda client: client.api in ("openai", "ollama") and client.name != "llama-index-ollama")
def test_the_score_is_the_labels_probability(client, server):
    server.script = lambda asked: Turn(bridge.script(asked), label_probability=0.8)
    assert client.ask(client.build(server.root)).steps[-1].verdict.score == pytest.approx(0.8)


@clients(lambda client: client.name != "llama-index-ollama")  # it asks for the model's whole window
def test_a_prompt_over_an_unknown_window_is_cut_with_a_warning(client, server):
    server.window = 4096
    result = client.ask(client.build(server.root), padded(1000))
    assert (outcome(result), was_cut(result)) == (VERIFIED, True)


@clients(lambda client: client.window)
def test_a_prompt_is_cut_to_the_users_context_size_before_it_is_sent(client, server):
    result = client.ask(client.build(server.root, **client.window(2048)), padded(1000))
    assert (outcome(result), len(server.asked)) == (VERIFIED, 3)
    assert max(asked.tokens for asked in server.asked) + 400 <= 2048
    assert not any(asked.truncated for asked in server.asked)
    assert result.warnings[0].endswith("for a context window of 2048 tokens")


@clients(lambda client: client.api == "ollama" and client.name != "llama-index-ollama")
@pytest.mark.parametrize(
    "search",
    [padded(740), padded(1000), padded(1000, "磨坊是灰色的而且很旧也很大还很高啊。")],
    ids=["barely", "far", "no spaces"],
)
def test_no_reply_to_a_prompt_that_ollama_truncated_is_used(client, server, search):
    server.script = lambda asked: "<answer>Oslo</answer>\nLabel: 0" if asked.truncated else bridge.script(asked)
    result = client.ask(client.build(server.root), search)
    assert any(asked.truncated for asked in server.asked)
    assert (outcome(result), result.tree, was_cut(result)) == (VERIFIED, (), True)


@clients(lambda client: client.api == "ollama")
def test_an_ollama_server_with_a_large_window_gets_whole_prompts(client, server):
    server.window = 32768
    result = client.ask(client.build(server.root), padded(1000))
    assert (outcome(result), result.warnings, len(server.asked)) == (VERIFIED, (), 3)


@clients(lambda client: client.api != "ollama")
def test_half_an_answer_from_a_filtered_reply_is_not_taken_as_whole(client, server):
    server.script = lambda asked: bridge.GOOD if asked.is_judge else Turn("<answer>Łe", ending="filtered")
    result = client.ask(client.build(server.root))
    assert outcome(result) == ("no_answer", None)
    assert "content filter" in result.warnings[0]


@clients(lambda client: client.api == "anthropic")
def test_a_reply_that_fills_the_context_window_is_asked_for_with_a_shorter_prompt(client, server):
    server.script = lambda asked: Turn("<answer>Łe", ending="context") if asked.tokens > 3000 else bridge.script(asked)
    result = client.ask(client.build(server.root), padded(1000))
    assert (outcome(result), was_cut(result)) == (VERIFIED, True)


@clients(lambda client: client.api in ("openai", "ollama"))
def test_a_model_that_ignores_the_form_is_held_to_a_schema(client, server):
    def script(asked):
        if "schema" not in asked:
            return "Sure! Let me see."
        if asked.is_judge:
            steps, values = asked["schema"]["properties"], ["The passages support it.", 1, 1, 1, 1, 90]
            return json.dumps({name: dict(zip(step["required"], values, strict=True)) for name, step in steps.items()})
        if bridge.FOUNDER.text in asked.prompt:
            values = ["Ida Varnek was born in Łeba.", "answer", bridge.ANSWER]
        else:
            values = ["Ida Varnek founded the firm.", "search", "Ida Varnek birthplace"]
        return json.dumps(dict(zip(asked["schema"]["required"], values, strict=True)))

    server.script = script
    result = client.ask(client.build(server.root))
    assert (outcome(result), result.steps[-1].verdict.reason) == (VERIFIED, "The passages support it.")


@clients()
def test_a_schema_that_the_server_cannot_use_is_dropped(client, server):
    def script(asked):
        if "schema" in asked:
            return asked.api.invalid("Failed to compile the grammar")
        return bridge.script(asked) if "(Try " in asked.prompt else "Sure! Let me see."

    server.script = script
    assert outcome(client.ask(client.build(server.root))) == VERIFIED
    assert sum("schema" in asked for asked in server.asked) <= 1


@clients()
@pytest.mark.parametrize(("error", "message"), [("key", "refused the API key"), ("model", "was not found")])
def test_a_wrong_key_or_model_is_an_error_at_once(client, server, error, message):
    server.script = lambda asked: asked.api.error(error)
    with pytest.raises(ModelError, match=message) as caught:
        client.ask(client.build(server.root))
    assert (type(caught.value), len(server.asked)) == (ModelError, 1)
    assert KEY not in str(caught.value)


@clients()
def test_a_rate_limit_is_waited_out_and_an_outage_is_an_error(client, server, pauses):
    def limited(asked):
        return replace(asked.api.error("rate"), headers={"Retry-After": "60"})

    server.script = lambda asked: limited(asked) if len(server.asked) == 1 else bridge.script(asked)
    llm = client.build(server.root)
    assert outcome(client.ask(llm)) == VERIFIED
    keeps_headers = client.name not in ("langchain-ollama", "llama-index-ollama")
    assert pauses == [60 if keeps_headers else 0.5]
    server.script = lambda asked: asked.api.error("down")
    with pytest.raises(UnreachableError):
        client.ask(llm)


@clients(lambda client: client.api != "ollama")
def test_an_account_with_no_credit_is_an_error_at_once(client, server):
    def script(asked):
        if client.api == "anthropic":
            return asked.api.invalid("Your credit balance is too low to access the Anthropic API.")
        return asked.api.invalid("You exceeded your current quota.", "insufficient_quota", 429)

    server.script = script
    with pytest.raises(ModelError, match="asks for payment"):
        client.ask(client.build(server.root))
    assert len(server.asked) == 1


@clients(lambda client: client.api == "openai")
@pytest.mark.parametrize(
    "refusal",
    [
        Raw(403, {"error": {"message": "You are not allowed to request logprobs from this model"}}),
        Raw(400, [{"error": {"code": 400, "message": "Logprobs is not enabled for this model"}}]),
        Raw(400, {"error": {"message": "Provider returned error", "metadata": {"raw": '{"message": "no logprobs"}'}}}),
    ],
    ids=["gpt-5", "gemini", "openrouter"],
)
def test_each_way_of_refusing_logprobs_is_understood(client, server, refusal):
    server.script = lambda asked: refusal if asked.get("logprobs") else bridge.script(asked)
    assert outcome(client.ask(client.build(server.root))) == VERIFIED


@clients(lambda client: client.api == "openai")
def test_a_reply_limit_that_comes_back_as_an_error_is_raised(client, server):
    message = "Could not finish the message because max_tokens or model output limit was reached."
    server.script = lambda asked: (
        asked.api.invalid(message) if asked["max_tokens"] < 2000 else Turn(bridge.script(asked), thinking=2000)
    )
    assert (outcome(client.ask(client.build(server.root))), len(server.asked)) == (VERIFIED, 4)


@clients(lambda client: client.api in ("openai", "responses"))
def test_an_error_inside_a_200_is_tried_again(client, server, pauses):
    failed = {"object": "response", "status": "failed", "output": [], "error": {"code": "server_error", "message": "x"}}
    body = failed if client.api == "responses" else {"error": {"code": 502, "message": "The provider is down"}}
    server.script = lambda asked: Raw(200, body) if len(server.asked) == 1 else bridge.script(asked)
    assert (outcome(client.ask(client.build(server.root))), len(pauses)) == (VERIFIED, 1)
