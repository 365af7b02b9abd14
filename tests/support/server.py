"""A scripted OpenAI-compatible server on loopback. It is for control flow and faults, not for quality."""

import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    text: str | None = ""
    finish_reason: str = "stop"
    logprobs: list | None = None
    status: int = 200
    """For any other status, `text` is the error's message."""
    headers: dict = field(default_factory=dict)
    delay: float = 0.0
    calls: list = field(default_factory=list)
    """Tool calls, each a name and its arguments."""


class Asked(dict):
    """The body of one request."""

    authorization = ""

    @property
    def prompt(self):
        content = self.get("prompt") or self["messages"][-1]["content"]
        return content if isinstance(content, str) else "".join(block["text"] for block in content)

    @property
    def is_judge(self):
        return "messages" in self and "Label:" in str(self["messages"][0]["content"])

    @property
    def steps(self):
        """The numbers of the steps that a judge of paths is asked about. Any other request has none."""
        found = re.search(r"^Steps to judge: (.*)\.$", self.prompt, re.MULTILINE)
        return [int(number) for number in found[1].split(", ")] if found else []

    def for_each_step(self, text):
        """Return a verdict under the number of each step that is asked about, and any other reply as it is."""
        is_verdict = "Label:" in str(text) and not text.startswith("Step") and self.steps
        return "\n".join(f"Step: {number}\n{text}" for number in self.steps) if is_verdict else text


class Server(ThreadingHTTPServer):
    """`script` takes an `Asked`, and returns a `Reply`, or just its text. A verdict as text holds for each step."""

    request_queue_size = 256
    block_on_close = False
    models = ("scripted",)

    def __init__(self, script=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.asked = script, []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that gave up has closed its connection, which is no fault of the server's."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._send(Reply(), json.dumps({"data": [{"id": name} for name in self.server.models]}))

    def do_POST(self):
        asked = Asked(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        asked.authorization = self.headers.get("Authorization", "")
        self.server.asked.append(asked)
        reply = self.server.script(asked)
        reply = reply if isinstance(reply, Reply) else Reply(asked.for_each_step(reply))
        time.sleep(reply.delay)
        body = json.dumps(_completion(asked, reply) if reply.status == 200 else {"error": {"message": reply.text}})
        if asked.get("stream") and reply.status == 200:
            self._send(reply, _as_stream(body), "text/event-stream")
        else:
            self._send(reply, body)

    def _send(self, reply, body, kind="application/json"):
        self.send_response(reply.status)
        for name, value in {"Content-Type": kind, "Content-Length": len(body), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def _as_stream(body):
    chunk = body.replace('"message":', '"delta":', 1)
    return f"data: {chunk}\n\ndata: [DONE]\n\n"


def _completion(asked, reply):
    calls = [
        {"index": n, "id": f"call{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for n, (name, given) in enumerate(reply.calls)
    ]
    message = {"role": "assistant", "content": reply.text, **({"tool_calls": calls} if calls else {})}
    choice = {
        "index": 0,
        **({"text": reply.text} if "prompt" in asked else {"message": message}),
        "finish_reason": reply.finish_reason,
        "logprobs": {"content": reply.logprobs} if reply.logprobs else None,
    }
    texts = [asked["prompt"]] if "prompt" in asked else [str(turn.get("content")) for turn in asked["messages"]]
    read, written = sum(map(len, texts)) // 4, len(reply.text or "") // 4
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return {
        "id": "c",
        "object": "chat.completion",
        "created": 0,
        "model": asked["model"],
        "choices": [choice],
        "usage": usage,
    }
