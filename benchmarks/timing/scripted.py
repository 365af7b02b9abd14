"""A loopback server that takes 300 ms a call and never errs. It measures overhead, and says nothing of quality."""

import json
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing import get_context
from multiprocessing.connection import Connection
from threading import Thread
from typing import Any

from llama_index.core.utils import get_tokenizer

DELAY = 0.3

TWO_HOPS = "Where was the designer of the Lantern Bridge born?"
FIRST_HOP, FIRST_FACT = "Who designed the Lantern Bridge?", "The Lantern Bridge was designed by Odile Fenmarch."
SECOND_HOP, SECOND_FACT = "Where was Odile Fenmarch born?", "Odile Fenmarch was born in Saltmere."
VERDICT = "Critique: The documents support the step.\nGrounding: 1\nLogic: 1\nCoherence: 1\nLabel: 1\nConfidence: 99"

Tally = Callable[[], tuple[int, int, int]]
"""The calls, input tokens and output tokens that the server has seen since it was last asked."""


def reply_to(messages: Sequence[str]) -> str:
    """Return what a model that makes no mistakes would write, to prostep's prompts and to LlamaIndex's."""
    prompt = messages[-1]
    if "Label:" in messages[0]:
        numbers = re.findall(r"\d+", prompt.rpartition("Steps to judge:")[2])
        return "\n".join(f"Step: {number}\n{VERDICT}" for number in numbers)
    if "<documents>" in prompt:
        if TWO_HOPS in prompt and SECOND_HOP not in prompt:
            return f"<thought>{FIRST_FACT}</thought>\n<search>{SECOND_HOP}</search>"
        fact = SECOND_FACT if TWO_HOPS in prompt else FIRST_FACT
        return f"<thought>{fact}</thought>\n<answer>{fact}</answer>"
    if prompt.rstrip().endswith("New question:"):
        return next((hop for hop in (FIRST_HOP, SECOND_HOP) if hop not in prompt), "None")
    return FIRST_FACT if f"Query: {FIRST_HOP}" in prompt else SECOND_FACT


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, handler: type["Handler"]) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.exchanges: list[tuple[list[str], str]] = []


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        messages = [message["content"] for message in request["messages"]]
        reply = reply_to(messages)
        self.server.exchanges.append((messages, reply))
        time.sleep(DELAY)
        choice = {"index": 0, "message": {"role": "assistant", "content": reply}, "finish_reason": "stop"}
        body = json.dumps({"object": "chat.completion", "model": request["model"], "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


def serve(pipe: Connection, handler: type[Handler]) -> None:
    """Send the port, and then a tally on each request. Tokens are counted only then, so that no call waits for it."""
    server, tokenize = Server(handler), get_tokenizer()
    Thread(target=server.serve_forever, daemon=True).start()
    pipe.send(server.server_port)
    while pipe.recv():
        exchanges, server.exchanges = server.exchanges, []
        read = sum(len(tokenize(message)) for messages, _ in exchanges for message in messages)
        pipe.send((len(exchanges), read, sum(len(tokenize(reply)) for _, reply in exchanges)))


@contextmanager
def scripted_server(handler: type[Handler] = Handler) -> Iterator[tuple[str, Tally]]:
    """Yield its URL and its tally. It has its own process, so that it does not take the client's interpreter lock."""
    processes = get_context("spawn")
    ours, theirs = processes.Pipe()
    process = processes.Process(target=serve, args=(theirs, handler), daemon=True)
    process.start()
    theirs.close()

    def tally() -> tuple[int, int, int]:
        ours.send(True)
        calls, read, written = ours.recv()
        return calls, read, written

    try:
        yield f"http://127.0.0.1:{ours.recv()}/v1", tally
    finally:
        process.terminate()
