"""The providers' loopback server, with each API's way of streaming a reply word by word, and a question to stream."""

import json
import re
import threading

from prostep import Passage
from tests.providers.apis import ROUTES, Providers, _ProviderHandler
from tests.support.server import Reply

HOLD, DROP, STOP, FAIL = "¦hold", "¦drop", "¦stop", "¦fail"
"""In a script's text: wait for the server's `gate`, lose the connection, end with no reason, or send an error."""
PATIENCE = 10

QUESTION = "What is known about the Pellam Mill?"
FACTS = (
    "The Pellam Mill was built in 1871.",
    "Its wheel is made of oak.",
    "Ida Varnek runs the bakery beside it.",
    "The bakery opens on Fridays.",
)
LIE = "Its roof is made of gold."
MILL, BAKERY = Passage(" ".join(FACTS[:2]), id="mill"), Passage(" ".join(FACTS[2:]), id="bakery")
CITED = [f"{fact[:-1]} [{number}]." for fact, number in zip(FACTS, (1, 1, 2, 2), strict=True)]

_PIECE = re.compile(r"¦\w{4}|\s*[^\s¦]+|\s+")
_CONTROL = re.compile(r"¦\w{4}")


def retriever(query):
    return [MILL, BAKERY]


def honest(trajectory):
    return LIE not in (trajectory.steps[-1].answer or "")


def answer(*parts):
    """Return a reply of these sentences. A control word takes effect after the first word of the next sentence."""
    text = re.sub(r"(¦\w{4}) (\S+)", r"\2\1", " ".join(parts))
    return f"<thought>The notes describe it.</thought>\n<answer>{text}</answer>"


class Streams(Providers):
    """`stalled` is set if a `HOLD` was never released, and `hung_up` once a client has left in mid-stream."""

    ignores_stream = False
    pace = None
    """A semaphore to take after each word, so that a reader can have the words one at a time."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _StreamHandler
        self.gate, self.hung_up, self.stalled = threading.Event(), threading.Event(), False

    def finds_client_gone(self):
        """Write on from a `HOLD`, a word at a time, and return whether the client turns out to have left."""
        self.pace = threading.Semaphore(0)
        self.gate.set()
        return any(self.pace.release() or self.hung_up.wait(0.05) for _ in range(100))


class _StreamHandler(_ProviderHandler):
    def do_POST(self):
        body, path = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.path.partition("?")[0]
        whole = body | {"stream": False} if "/ollama/api" in path else body
        raw = self.server.shown if path == "/ollama/api/show" else self.server.respond(ROUTES[path], whole)
        if raw.status != 200 or not body.get("stream") or self.server.ignores_stream:
            text = _CONTROL.sub("", json.dumps(raw.body, ensure_ascii=False))
            return self._send(Reply(status=raw.status, headers={"Connection": "close"}), json.dumps(json.loads(text)))
        self.close_connection = True
        self.send_response(200)
        self.send_header("Content-Type", "application/x-ndjson" if "/ollama/api" in path else "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        try:
            return self._stream(*_FORMS[path.rpartition("/")[2]](raw.body, body))
        except OSError:
            return self.server.hung_up.set()

    def _stream(self, opening, text, line, closing):
        self._write(opening)
        for piece in _PIECE.findall(text):
            if piece == DROP:
                return None
            if piece in (STOP, FAIL):
                closing = _data({"error": {"message": "The upstream fell over"}}) if piece == FAIL else ""
                break
            if piece == HOLD:
                self.server.stalled |= not self.server.gate.wait(PATIENCE)
                continue
            self._write(line(piece))
            if self.server.pace:
                self.server.pace.acquire(timeout=PATIENCE)
        self._write(closing)
        return self.wfile.write(b"0\r\n\r\n")

    def _write(self, text):
        if data := text.encode():
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


def _data(value):
    return f"data: {json.dumps(value)}\n\n"


def _event(kind, **fields):
    return f"event: {kind}\n{_data({'type': kind, **fields})}"


def _completions(whole, asked):
    (choice,), head = whole["choices"], {**whole, "object": "chat.completion.chunk", "usage": None}

    def chunk(delta, reason=None):
        return _data(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})

    usage = _data(head | {"choices": [], "usage": whole["usage"]}) if asked.get("stream_options") else ""
    closing = f"{chunk({}, choice['finish_reason'])}{usage}data: [DONE]\n\n"
    return chunk({"role": "assistant"}), choice["message"]["content"], lambda text: chunk({"content": text}), closing


def _responses(whole, asked):
    message, place = whole["output"][-1], {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    part = message["content"][0]
    opening = (
        _event("response.created", response=whole | {"status": "in_progress", "output": [], "usage": None})
        + _event("response.output_item.added", output_index=0, item=message | {"content": []})
        + _event("response.content_part.added", part=part | {"text": ""}, **place)
    )
    closing = _event(f"response.{whole['status']}", response=whole)
    return opening, part["text"], lambda text: _event("response.output_text.delta", delta=text, **place), closing


def _messages(whole, asked):
    start = whole | {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 0}}
    opening = _event("message_start", message=start)
    opening += _event("content_block_start", index=0, content_block={"type": "text", "text": ""})
    end = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    closing = _event("content_block_stop", index=0) + _event("message_delta", delta=end, usage=whole["usage"])

    def line(text):
        return _event("content_block_delta", index=0, delta={"type": "text_delta", "text": text})

    return opening, whole["content"][-1]["text"], line, closing + _event("message_stop")


def _ollama(whole, asked):
    def line(text, fields=None):
        fields = fields or {"model": whole["model"], "created_at": whole["created_at"], "done": False}
        return json.dumps(fields | {"message": {"role": "assistant", "content": text}}) + "\n"

    return "", whole["message"]["content"], line, line("", whole)


_FORMS = {"completions": _completions, "responses": _responses, "messages": _messages, "chat": _ollama}
