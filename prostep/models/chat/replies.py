"""Read how a reply ended, and what it cost, from the fields of any provider's response."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any


class Ending(Enum):
    """Why a model stopped writing."""

    WHOLE = auto()
    REPLY_LIMIT = auto()
    CONTEXT_FULL = auto()
    FILTERED = auto()
    ERROR = auto()


_REASONS = {
    Ending.REPLY_LIMIT: "length max_tokens max_output_tokens incomplete pause_turn",
    Ending.CONTEXT_FULL: "model_context_window_exceeded model_length",
    Ending.FILTERED: "content_filter content_filtered refusal guardrail_intervened safety recitation blocklist "
    "prohibited_content spii",
    Ending.ERROR: "error failed cancelled abort insufficient_system_resource",
}
_ENDINGS = {reason: ending for ending, reasons in _REASONS.items() for reason in reasons.split()}
_REASON_FIELDS = ("normalized_finish_reason", "finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_COUNTS = (
    (("prompt_tokens",), ("completion_tokens",)),  # OpenAI's chat
    (("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"), ("output_tokens",)),  # Anthropic
    (("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"), ("outputTokens",)),  # Bedrock
    (("prompt_token_count",), ("candidates_token_count", "thoughts_token_count")),  # Gemini
)
"""The fields whose sum is the input tokens, and those whose sum is the output tokens."""


def fields_of(value: object) -> Mapping[str, Any]:
    """Return a mapping or a pydantic model as a mapping, and anything else as an empty one."""
    if isinstance(value, Mapping):
        return value
    dump = getattr(value, "model_dump", None)
    return dump(warnings=False) if dump else {}


def with_first_choice(response: object) -> dict[str, Any]:
    """Return a response's fields, with those of its first choice and that choice's refusal among them."""
    fields = fields_of(response)
    choice = fields_of((fields.get("choices") or [None])[0])
    return {**fields, **choice, "refusal": fields_of(choice.get("message") or choice.get("delta")).get("refusal")}


def has_ending(fields: Mapping[str, Any]) -> bool:
    """Return whether a response says why it ended."""
    return any(fields.get(name) not in (None, "in_progress") for name in _REASON_FIELDS)


def ending_of(fields: Mapping[str, Any]) -> Ending:
    """Return how a reply ended. One with no reason, or an unknown one, is taken as whole."""
    if fields.get("refusal"):
        return Ending.FILTERED
    reasons = [fields_of(fields.get("incomplete_details")).get("reason"), *map(fields.get, _REASON_FIELDS)]
    found = {_ENDINGS.get(str(getattr(reason, "name", reason)).lower()) for reason in reasons}  # Gemini's is an enum
    # Several fields may give one, and the limit is the least specific: a filtered response is `incomplete` too.
    return next((ending for ending in reversed(Ending) if ending in found), Ending.WHOLE)


def token_counts(fields: Mapping[str, Any]) -> tuple[int | None, int | None]:
    """Return a response's input and output tokens, with cached input and thinking included."""
    usage = fields_of(fields.get("usage") or fields.get("usage_metadata"))
    for inputs, outputs in _COUNTS:
        if any(usage.get(name) for name in (*inputs, *outputs)):
            return sum(usage.get(name) or 0 for name in inputs), sum(usage.get(name) or 0 for name in outputs)
    return None, None


def is_from_ollama(fields: Mapping[str, Any]) -> bool:
    """Return whether Ollama sent a response, through its own API or through its OpenAI-compatible one."""
    return "prompt_eval_count" in fields or fields.get("system_fingerprint") == "fp_ollama"


def constrains_decoding(fields: Mapping[str, Any]) -> bool:
    """Return whether Ollama, llama.cpp or vLLM sent a response. Each can hold any model to a JSON schema."""
    return is_from_ollama(fields) or bool(re.match(r"b\d+-|vllm-", str(fields.get("system_fingerprint"))))
