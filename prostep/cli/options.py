"""The flags that several commands share, and the objects that they stand for."""

import argparse
import inspect
import os
import pkgutil
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from prostep.cli.common import positive
from prostep.errors import InputError, ProStepError
from prostep.jobs.work import Work
from prostep.models.chat.openai_chat import TIMEOUT, OpenAIChat
from prostep.models.chat.openai_completions import ServedPolicy
from prostep.retrieval.corpus import PASSAGES, Corpus, RetrievalMode
from prostep.retrieval.dense import EMBEDDER
from prostep.retrieval.loaders import holds_paragraphs
from prostep.runtime.callables import Function
from prostep.schema.options import Retriever
from prostep.text.redaction import describe

ROLE_HELP = {
    "policy": "the policy: cpu, or an adapter's folder or hf:OWNER/NAME",
    "verifier": (
        "the verifier: cpu, cpu-large (flan-t5-large answers the grounding checks), the folder or hf:OWNER/NAME of an "
        "adapter or of an NLI or grounding cross-encoder, or the URL of a `prostep serve`"
    ),
}


def add_model(parser: argparse.ArgumentParser, purpose: str) -> None:
    """Add the flags for a chat model. `purpose` completes the help of `--model`."""
    parser.add_argument("--model", help=f"a model on an OpenAI-compatible server, {purpose}; the key is OPENAI_API_KEY")
    parser.add_argument("--base-url", help="that server's address, such as http://127.0.0.1:8080/v1")
    parser.add_argument("--timeout", type=positive, default=TIMEOUT, help="seconds to wait for one of its replies")


def add_model_limits(parser: argparse.ArgumentParser) -> None:
    """Add the flags for that model's limits. A job's settings must hold their values, as `working` sees to."""
    parser.add_argument(
        "--reply-limit",
        type=positive,
        metavar="TOKENS",
        help="for one reply of --model, thinking included (default: raised as needed)",
    )
    parser.add_argument(
        "--context-window",
        type=positive,
        metavar="TOKENS",
        help="that the server of --model has for a prompt and its reply; passages are cut to fit",
    )


def add_adapter(parser: argparse.ArgumentParser, role: str) -> None:
    """Add `--policy` or `--verifier`."""
    parser.add_argument(f"--{role}", help=ROLE_HELP[role])


def add_retriever(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    """Add the flags for a corpus, or for the user's own retriever."""
    source = parser.add_mutually_exclusive_group(required=required)
    source.add_argument("--corpus", type=Path, help="a table, a text or a document, or a folder of them")
    source.add_argument("--retriever", metavar="MODULE:FUNCTION", help="your own function from a query to passages")
    parser.add_argument("--retrieval", choices=get_args(RetrievalMode), default="bm25", help="how --corpus is searched")
    parser.add_argument("--embedder", default=EMBEDDER, help="for dense and hybrid (default: %(default)s)")
    parser.add_argument("--passages", type=positive, default=PASSAGES, help="from one search (default: %(default)s)")
    parser.add_argument("--encoding", help="of the text files in --corpus that are not UTF-8 (default: detected)")


def model(arguments: argparse.Namespace) -> OpenAIChat | None:
    """Return the chat model that `--model` names, if any."""
    if arguments.base_url and not arguments.model and not vars(arguments).get("policy"):
        raise InputError("--base-url needs --model")
    limits = model_limits(arguments)
    if not arguments.model:
        if limits:
            raise InputError("--reply-limit and --context-window need --model")
        return None
    return OpenAIChat(arguments.model, base_url=arguments.base_url, timeout=arguments.timeout, **limits)


def model_limits(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the limits that were given, as keywords of `OpenAIChat`."""
    flags = {"max_tokens": "reply_limit", "context_window": "context_window"}
    return {keyword: tokens for keyword, flag in flags.items() if (tokens := vars(arguments).get(flag))}


def policy(arguments: argparse.Namespace) -> ServedPolicy | str | None:
    """Return what the flags give as `policy`. With no `--model`, the server at `--base-url` runs `--policy`."""
    if arguments.policy and arguments.base_url and not arguments.model:
        return ServedPolicy(arguments.policy, arguments.base_url, timeout=arguments.timeout)
    return arguments.policy or None


def retriever(arguments: argparse.Namespace, *own_files: Path | None) -> tuple[Retriever, str]:
    """Return the retriever, and a name for it that changes when its corpus does. `own_files` are not indexed."""
    if arguments.corpus:
        reused = any(path and os.path.realpath(path) == os.path.realpath(arguments.corpus) for path in own_files)
        if reused and not holds_paragraphs(arguments.corpus):
            raise InputError(f"{arguments.corpus} is the corpus, so it cannot also be the questions or --out")
        skip = [path for path in own_files if path]
        k, shared = arguments.passages, ("retrieval", "embedder", "encoding")
        corpus = Corpus(arguments.corpus, k=k, skip=skip, **{name: getattr(arguments, name) for name in shared})
        return corpus, corpus.fingerprint if k == PASSAGES else f"{corpus.fingerprint}/{k}"
    if (arguments.retrieval, arguments.passages) != ("bm25", PASSAGES):
        raise InputError("--retrieval and --passages are for --corpus; your own retriever searches in its own way")
    if arguments.encoding:
        raise InputError("--encoding is for --corpus; your own retriever reads its own files")
    return own_retriever(arguments.retriever), arguments.retriever


def own_retriever(name: str) -> Retriever:
    """Import the function that `MODULE:FUNCTION` names, and wrap it so that its failures end in one line."""
    sys.path.append(str(Path.cwd()))
    try:
        function = pkgutil.resolve_name(name)
    except Exception as error:  # importing runs the user's module, which may raise anything
        raise InputError(f"cannot load --retriever {name}: {describe(error)}") from error
    if not callable(function):
        raise InputError(f"--retriever {name} is not a function; write it as MODULE:FUNCTION")
    if inspect.iscoroutinefunction(function):
        raise InputError(f"--retriever {name} is async; a command needs a plain function")
    service = Function(function, is_model=False)

    def guarded(query: str) -> Any:
        try:
            return service.call(query, None)
        except Exception as error:
            raise ProStepError(f"the retriever failed: {describe(error)}") from error

    return guarded


def add_ray(parser: argparse.ArgumentParser) -> None:
    """Add the flags for running a job on Ray."""
    parser.add_argument("--ray", metavar="ADDRESS|local", help="work on a Ray cluster, or on one started for this run")
    parser.add_argument("--workers", type=positive, help="with --ray; the default is one a node, and at least two")
    parser.add_argument("--worker-gpus", type=_share, default=0.0, metavar="SHARE", help="of a GPU, for each worker")


def working(
    prepare: Callable[[argparse.Namespace], Work], arguments: argparse.Namespace, width: int
) -> AbstractContextManager[Work]:
    """Return a context that gives a job's work, in this process or on Ray.

    `prepare` runs once in each process that does the work. `width` is how many items each has in flight.
    """
    start = partial(_prepare_with_limits, prepare, arguments)
    if not arguments.ray:
        if arguments.workers or arguments.worker_gpus:
            raise InputError("--workers and --worker-gpus need --ray")
        return nullcontext(start())
    from prostep.jobs.ray_cluster import on_ray

    return on_ray(start, arguments.ray, arguments.workers, arguments.worker_gpus, width)


def _prepare_with_limits(prepare: Callable[[argparse.Namespace], Work], arguments: argparse.Namespace) -> Work:
    """Return the work, with the model's limits after its settings: they change its rows, but not the model's name."""
    work, limits = prepare(arguments), model_limits(arguments)
    return replace(work, settings=(*work.settings, limits)) if limits else work


def _share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"must be from 0 to 1, not {text}")
    return float(text)
