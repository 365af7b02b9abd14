"""A loopback server that speaks OpenAI's, Anthropic's and Ollama's APIs as their docs describe them.

A script decides what the model means to write. The server then applies the reply limit, the context window and the
stop sequences, and reports tokens, endings and errors in each API's own form. Four characters count as one token.
"""

import json
import math
from dataclasses import dataclass, field

from tests.support import bridge
from tests.support.server import Asked, Reply, Server, _Handler

KEY = "dummy-key-4711"
OLLAMA_WINDOW = 4096
ERRORS = {
    # name: status, OpenAI's code and message, Anthropic's type and message, Ollama's message
    "key": (401, ("invalid_api_key", f"Incorrect key: {KEY}"), ("authentication_error", KEY), "unauthorized"),
    "model": (404, ("model_not_found", "The model does not exist"), ("not_found_error", "model: m"), "model not found"),
    "rate": (
        429,
        ("rate_limit_exceeded", "Rate limit reached"),
        ("rate_limit_error", "Slow down"),
        "too many requests",
    ),
    "down": (500, ("server_error", "The server had an error"), ("api_error", "Internal error"), "runner has stopped"),
}


@dataclass
class Turn:
    """What the model does with one request."""

    text: str = ""
    thinking: int = 0
    """Tokens that it spends first. They count against the reply limit, and are not sent."""
    ending: str = "whole"
    """Or `limit`, `filtered`, `context`."""
    cached: int = 0
    label_probability: float | None = None


@dataclass
class Raw:
    """A response that is sent as it is."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


class Request(Asked):
    """A request's messages and options by the names of OpenAI's chat API. `body` is what was sent."""

    def __init__(self, body, messages, **options):
        messages = [{"role": turn["role"], "content": _text(turn["content"])} for turn in messages]
        super().__init__(messages=messages, **{name: value for name, value in options.items() if value is not None})
        self.body, self.truncated = body, False
        self.tokens = _count(messages)
        self.written = 0


def _text(content):
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


def _count(messages):
    return sum(len(turn["content"]) // 4 + 4 for turn in messages)


def _logprobs(turn):
    if turn.label_probability is None:
        return None
    other = {"token": "0", "logprob": math.log(1 - turn.label_probability)}
    label = {"token": turn.text[-1], "logprob": math.log(turn.label_probability), "top_logprobs": [other]}
    return [{"token": turn.text[:-1], "logprob": 0.0, "top_logprobs": []}, label]


class OpenAIChatAPI:
    def read(self, body):
        options = {name: body.get(name) for name in ("temperature", "seed", "stop", "logprobs")}
        limit = body.get("max_completion_tokens") or body.get("max_tokens")
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        return Request(body, body["messages"], max_tokens=limit, schema=schema, **options)

    def admit(self, request, window):
        if window and request.tokens + request.get("max_tokens", 0) > window:
            return self.invalid(f"This model's maximum context length is {window} tokens.", "context_length_exceeded")
        return None

    def error(self, name):
        status, (code, message), *_ = ERRORS[name]
        return self.invalid(message, code, status)

    def invalid(self, message, code=None, status=400):
        return Raw(
            status, {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": code}}
        )

    def write(self, request, turn):
        logprobs = request.get("logprobs") and _logprobs(turn)
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": turn.text, "refusal": None},
            "finish_reason": {"whole": "stop", "filtered": "content_filter"}.get(turn.ending, "length"),
            "logprobs": {"content": logprobs} if logprobs else None,
        }
        usage = {
            "prompt_tokens": request.tokens,
            "completion_tokens": request.written,
            "total_tokens": request.tokens + request.written,
            "prompt_tokens_details": {"cached_tokens": turn.cached},
        }
        head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 0, "model": request.body["model"]}
        return {**head, "choices": [choice], "usage": usage}


class OpenAIResponsesAPI(OpenAIChatAPI):
    def read(self, body):
        system = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
        options = {"max_tokens": body.get("max_output_tokens"), "temperature": body.get("temperature")}
        return Request(body, [*system, *body["input"]], **options)

    def admit(self, request, window):
        if unknown := request.body.keys() & {"messages", "max_tokens", "stop", "seed", "logprobs", "response_format"}:
            return self.invalid(f"Unknown parameter: '{min(unknown)}'.", "unknown_parameter")
        if window and request.tokens > window:
            return self.invalid("Your input exceeds the context window of this model.", "context_length_exceeded")
        return None

    def write(self, request, turn):
        reason = {"whole": None, "filtered": "content_filter"}.get(turn.ending, "max_output_tokens")
        status = "incomplete" if reason else "completed"
        content = [{"type": "output_text", "text": turn.text, "annotations": []}]
        message = {"type": "message", "id": "msg_1", "role": "assistant", "status": status, "content": content}
        reasoning = {"type": "reasoning", "id": "rs_1", "summary": []}
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 0,
            "model": request.body["model"],
            "status": status,
            "error": None,
            "incomplete_details": reason and {"reason": reason},
            "output": [reasoning] * bool(turn.thinking) + [message] * bool(turn.text),
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": request.tokens,
                "input_tokens_details": {"cached_tokens": turn.cached},
                "output_tokens": request.written,
                "output_tokens_details": {"reasoning_tokens": min(turn.thinking, request.written)},
                "total_tokens": request.tokens + request.written,
            },
        }


class AnthropicAPI:
    def read(self, body):
        system = [{"role": "system", "content": body["system"]}] if body.get("system") else []
        options = {name: body.get(name) for name in ("max_tokens", "temperature")}
        return Request(body, [*system, *body["messages"]], stop=body.get("stop_sequences"), **options)

    def admit(self, request, window):
        if extra := request.body.keys() & {"stop", "seed", "logprobs", "top_logprobs", "response_format"}:
            return self.invalid(f"{min(extra)}: Extra inputs are not permitted")
        if "max_tokens" not in request:
            return self.invalid("max_tokens: Field required")
        if window and request.tokens > window:
            return self.invalid(f"prompt is too long: {request.tokens} tokens > {window} maximum")
        return None

    def error(self, name):
        status, _, (kind, message), _ = ERRORS[name]
        return self.invalid(message, kind, status)

    def invalid(self, message, kind="invalid_request_error", status=400):
        return Raw(status, {"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_1"})

    def write(self, request, turn):
        reasons = {"limit": "max_tokens", "filtered": "refusal", "context": "model_context_window_exceeded"}
        thinking = {"type": "thinking", "thinking": "Perhaps <answer>Oslo</answer>.", "signature": "c2ln"}
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": [thinking] * bool(turn.thinking) + [{"type": "text", "text": turn.text}] * bool(turn.text),
            "stop_reason": reasons.get(turn.ending, "end_turn"),
            "stop_sequence": None,
            "usage": {
                "input_tokens": request.tokens - turn.cached,
                "cache_read_input_tokens": turn.cached,
                "cache_creation_input_tokens": 0,
                "output_tokens": request.written,
            },
        }


class OllamaAPI:
    def read(self, body):
        given = body.get("options") or {}
        options = {name: given.get(name) for name in ("temperature", "seed", "stop", "num_ctx")}
        more = {"max_tokens": given.get("num_predict"), "logprobs": body.get("logprobs"), "schema": body.get("format")}
        return Request(body, body["messages"], **options, **more)

    def admit(self, request, window):
        """Drop the turns before the last one, and then the front of what is left. Nothing tells the client."""
        window, messages = request.get("num_ctx") or window or OLLAMA_WINDOW, request["messages"]
        request.truncated = request.tokens > window
        while _count(messages) > window and len(messages) > 2:
            del messages[1]
        request.tokens = _count(messages)
        if request.tokens > window:
            request.tokens = window // 2 + 2
            request["messages"] = [{"role": "user", "content": request.prompt[-4 * request.tokens :]}]

    def error(self, name):
        return self.invalid(ERRORS[name][-1], status=ERRORS[name][0])

    def invalid(self, message, status=400):
        return Raw(status, {"error": message})

    def write(self, request, turn):
        head = {"model": request.body["model"], "created_at": "2026-01-01T00:00:00Z"}
        message = {"role": "assistant", "content": turn.text, "thinking": "Hmm." if turn.thinking else None}
        said = {"message": message, "logprobs": _logprobs(turn) if request.get("logprobs") else None}
        end = {
            "done": True,
            "done_reason": "stop" if turn.ending == "whole" else "length",
            "prompt_eval_count": request.tokens,
            "eval_count": request.written,
        }
        if not request.body.get("stream", True):
            return head | said | end
        lines = [head | said | {"done": False}, head | {"message": {"role": "assistant", "content": ""}} | end]
        return "".join(f"{json.dumps(line)}\n" for line in lines)


class OllamaCompatibleAPI(OpenAIChatAPI):
    """Ollama's `/v1`, through which no context window can be asked for."""

    admit = OllamaAPI.admit

    def write(self, request, turn):
        return super().write(request, turn) | {"system_fingerprint": "fp_ollama"}


ROUTES = {
    "/openai/v1/chat/completions": OpenAIChatAPI(),
    "/openai/v1/responses": OpenAIResponsesAPI(),
    "/anthropic/v1/messages": AnthropicAPI(),
    "/ollama/api/chat": OllamaAPI(),
    "/ollama/v1/chat/completions": OllamaCompatibleAPI(),
    "/azure/openai/deployments/support/chat/completions": OpenAIChatAPI(),
}


class Providers(Server):
    """`script` takes a `Request`, and returns a `Turn`, just its text, or a `Raw` response."""

    window = None
    shown = Raw(200, {"model_info": {"general.architecture": "qwen3", "qwen3.context_length": 40960}})

    def __init__(self):
        super().__init__(bridge.script)
        self.RequestHandlerClass = _ProviderHandler
        self.root = self.url.removesuffix("/v1")

    def respond(self, api, body):
        request = api.read(body)
        request.api = api
        self.asked.append(request)
        turn = api.admit(request, self.window) or self.script(request)
        if isinstance(turn, Raw):
            return turn
        turn = turn if isinstance(turn, Turn) else Turn(request.for_each_step(turn))
        for stop in request.get("stop", ()):
            turn.text = turn.text.partition(stop)[0]
        request.written = turn.thinking + len(turn.text) // 4
        if 0 < (limit := request.get("max_tokens", 0)) < request.written:
            turn.text, turn.ending, request.written = turn.text[: 4 * max(0, limit - turn.thinking)], "limit", limit
        return Raw(200, api.write(request, turn))


class _ProviderHandler(_Handler):
    def do_POST(self):
        body, path = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.path.partition("?")[0]
        raw = self.server.shown if path == "/ollama/api/show" else self.server.respond(ROUTES[path], body)
        # Clients are shared between event loops here, which their open connections cannot be.
        head = Reply(status=raw.status, headers={"Connection": "close", **raw.headers})
        if isinstance(raw.body, str):
            self._send(head, raw.body, "application/x-ndjson")
        else:
            self._send(head, json.dumps(raw.body))
