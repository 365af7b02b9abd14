"""`prostep serve`: the verifier over HTTP, and answers too if there is a corpus."""

import argparse
import sys
from typing import Any, get_args

from prostep.cli import ask, options
from prostep.cli.common import positive
from prostep.engine.factory import make_verifier
from prostep.errors import InputError, needs_extra
from prostep.schema.options import Checking

_FOR_VERIFIER = ("verifier", "model", "base_url", "timeout", "reply_limit", "context_window")


def register(commands: Any) -> None:
    """Add the `serve` command."""
    parser = commands.add_parser("serve", help="verify steps, and answer questions, over HTTP")
    parser.add_argument("--host", default="127.0.0.1", help="any address beyond loopback needs PROSTEP_API_KEY")
    parser.add_argument("--port", type=_port, default=8750, help="default: %(default)s; 0 takes a free one")
    parser.add_argument("--max-queue", type=positive, default=64, help="requests in flight, past which one gets 429")
    options.add_retriever(parser, required=False)
    ask.add_engine(parser)
    parser.set_defaults(command=serve, questions=None, out=None)


def serve(arguments: argparse.Namespace) -> None:
    """Load the models, and serve until the process is stopped."""
    with needs_extra("serve"):
        from prostep.server import app, listener
        from prostep.verifiers import remote_schema

    answers = arguments.corpus or arguments.retriever
    if not answers and (unused := _flags_for_answers(arguments)):
        raise InputError(f"{unused[0]} shapes answers, and a server gives none without --corpus or --retriever")
    key = remote_schema.api_key()
    with listener.listen(arguments.host, arguments.port, key) as socket:  # first: loading a model takes a while
        llm = options.model(arguments)
        judges = {checking: make_verifier(arguments.verifier, llm, checking) for checking in get_args(Checking)}
        engine = ask.make_engine(arguments)[0] if answers else None
        print(f"Serving {judges['every'].name} on {listener.url(socket)}", file=sys.stderr, flush=True)
        listener.run(app.make_app(judges, engine, key=key, max_queue=arguments.max_queue), socket)


def _flags_for_answers(arguments: argparse.Namespace) -> list[str]:
    """Return the flags that were given and affect only answers. A client that has steps judged sets its own."""
    ask.add_engine(parser := argparse.ArgumentParser())
    defaults = vars(parser.parse_args([])).items()
    given = (name for name, default in defaults if getattr(arguments, name) != default and name not in _FOR_VERIFIER)
    return [f"--{name.replace('_', '-')}" for name in given]


def _port(text: str) -> int:
    if not 0 <= int(text) < 2**16:
        raise argparse.ArgumentTypeError(f"must be from 0 to 65535, not {text}")
    return int(text)
