"""Errors and replies in the forms of clients that are not run here, since they look for credentials on a network."""

from email.utils import formatdate
from enum import Enum
from types import SimpleNamespace

import pytest
from botocore.exceptions import ClientError, EndpointConnectionError, NoCredentialsError
from langchain_core import exceptions as langchain

from prostep.models.chat.failures import Cause, ErrorInReply, classify, message_of
from prostep.models.chat.replies import Ending, ending_of, token_counts

SENT = ("max_tokens", "temperature", "stop", "logprobs", "top_logprobs")


class GoogleError(Exception):
    """Like `google.genai.errors.APIError`."""

    def __init__(self, code, message, details=()):
        self.code, self.details = code, {"error": {"code": code, "message": message, "details": list(details)}}
        super().__init__(f"{code}. {self.details}")


class StatusError(Exception):
    """Like `openai.APIStatusError`."""

    def __init__(self, status, body=None, headers=None):
        super().__init__(f"Error code: {status}")
        self.status_code, self.body, self.response = status, body, SimpleNamespace(headers=headers or {})


def bedrock(status, code, message):
    response = {"Error": {"Code": code, "Message": message}, "ResponseMetadata": {"HTTPStatusCode": status}}
    return ClientError(response, "Converse")


def wrapped(error):
    outer = RuntimeError("Error calling the model")
    outer.__cause__ = error
    return outer


FLAGGED = {"message": "Your input was flagged", "metadata": {"flagged_input": "stop, it is too long"}}


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (GoogleError(400, "API key not valid. Please pass a valid API key."), Cause.KEY),
        (wrapped(GoogleError(400, "API key not valid. Please pass a valid API key.")), Cause.KEY),
        (
            GoogleError(400, "The input token count (9) exceeds the maximum number of tokens (8)."),
            Cause.PROMPT_TOO_LONG,
        ),
        (GoogleError(429, "You exceeded your current quota, please check your plan and billing."), Cause.TRANSIENT),
        (GoogleError(503, "The model is overloaded."), Cause.TRANSIENT),
        (GoogleError(404, "models/x is not found"), Cause.NO_SUCH_MODEL),
        (bedrock(429, "ThrottlingException", "Too many tokens, please wait before trying again."), Cause.TRANSIENT),
        (bedrock(400, "ValidationException", "Input is too long for requested model."), Cause.PROMPT_TOO_LONG),
        (bedrock(400, "ValidationException", "The provided model identifier is invalid."), Cause.NO_SUCH_MODEL),
        (bedrock(403, "UnrecognizedClientException", "The security token is invalid."), Cause.ACCESS),
        (NoCredentialsError(), Cause.KEY),
        (EndpointConnectionError(endpoint_url="http://127.0.0.1"), Cause.TRANSIENT),
        (ValueError("Requested tokens (5000) exceed context window of 4096"), Cause.PROMPT_TOO_LONG),
        (langchain.ContextOverflowError("no"), Cause.PROMPT_TOO_LONG),
        (langchain.ModelAuthenticationError("no"), Cause.KEY),
        (langchain.ModelPermissionDeniedError("no"), Cause.ACCESS),
        (langchain.ModelNotFoundError("no"), Cause.NO_SUCH_MODEL),
        (langchain.ModelRateLimitError("no"), Cause.TRANSIENT),
        (langchain.ModelAPIError("no"), Cause.TRANSIENT),
        (langchain.ModelRefusalError("no"), Cause.FILTERED),
        (StatusError(403, FLAGGED), Cause.FILTERED),
        (StatusError(400, {"code": "content_filter"}), Cause.FILTERED),
        (StatusError(422, {"detail": [{"msg": "Field required", "input": "Do not stop."}]}), Cause.OTHER),
        (StatusError(429, {"message": "Request too large for gpt-4o"}), Cause.PROMPT_TOO_LONG),
        (ErrorInReply({"code": 403, **FLAGGED}), Cause.FILTERED),
        (ErrorInReply({"code": 402, "message": "Add credits"}), Cause.PAYMENT),
        (ErrorInReply("Upstream failed"), Cause.TRANSIENT),
        (ValueError({"code": 400, "message": "The maximum context length is 8"}), Cause.PROMPT_TOO_LONG),
        (KeyError("temperature"), Cause.OTHER),
    ],
)
def test_the_cause_of_an_error(error, cause):
    assert classify(error, SENT).cause is cause


@pytest.mark.parametrize(
    ("error", "option"),
    [
        (bedrock(400, "ValidationException", "This model doesn't support the stopSequences field."), "stop"),
        (bedrock(400, "ValidationException", "maxTokens must be at most 4096"), "max_tokens"),
        (wrapped(GoogleError(400, "Logprobs is not enabled for this model")), "logprobs"),
        (StatusError(400, {"message": "Unsupported value", "param": "top_logprobs"}), "top_logprobs"),
    ],
)
def test_a_refused_option_is_known_by_any_of_its_names(error, option):
    assert classify(error, SENT).options == {option}


@pytest.mark.parametrize(
    ("error", "seconds"),
    [
        (StatusError(429, headers={"retry-after": "60"}), 60),
        (StatusError(429, headers={"retry-after": "2", "retry-after-ms": "1500"}), 1.5),
        (StatusError(503, headers={"retry-after": formatdate(0, usegmt=True)}), 0),
        (StatusError(503, headers={"retry-after": "soon"}), None),
        (wrapped(GoogleError(429, "Slow down", [{"retryDelay": "37s"}])), 37),
    ],
)
def test_the_pause_that_a_server_asks_for(error, seconds):
    assert classify(error).retry_after == seconds


def test_a_message_has_the_cause_from_the_body():
    body = {"message": "Provider returned error", "metadata": {"raw": "No GPU is free"}}
    assert message_of(StatusError(502, body)) == "Error code: 502: Provider returned error: No GPU is free"


@pytest.mark.parametrize(
    ("fields", "ending"),
    [
        ({"finish_reason": Enum("FinishReason", "MAX_TOKENS").MAX_TOKENS}, Ending.REPLY_LIMIT),
        ({"finish_reason": "SAFETY"}, Ending.FILTERED),
        ({"stopReason": "guardrail_intervened"}, Ending.FILTERED),
        ({"finish_reason": "stop", "refusal": "I cannot help with that."}, Ending.FILTERED),
        ({"finish_reason": "error"}, Ending.ERROR),
        ({"status": "incomplete"}, Ending.REPLY_LIMIT),
        ({"finish_reason": "eos"}, Ending.WHOLE),
    ],
)
def test_the_ending_of_a_reply(fields, ending):
    assert ending_of(fields) is ending


@pytest.mark.parametrize(
    "fields",
    [
        {"usage": {"inputTokens": 12, "cacheReadInputTokens": 10_000, "outputTokens": 50}},
        {"usage_metadata": {"prompt_token_count": 10_012, "candidates_token_count": 20, "thoughts_token_count": 30}},
        {"usage": {"prompt_tokens": 10_012, "cache_read_input_tokens": 10_000, "completion_tokens": 50}},
    ],
    ids=["bedrock", "gemini", "a gateway to anthropic"],
)
def test_cached_input_and_thinking_are_counted_once(fields):
    assert token_counts(fields) == (10_012, 50)
