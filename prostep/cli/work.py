"""The slow part of a long job, in this process or, with `--ray`, on a cluster."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

from prostep.cli.common import positive
from prostep.errors import InputError


@dataclass(frozen=True)
class Work:
    """A job whose models are loaded."""

    settings: Any
    """All that a row depends on besides its item. The journal is tied to it."""
    rows: Callable[[Sequence[Any]], Iterable[tuple[int, dict[str, Any]]]]
    """From items to their rows, each with its item's position, as they finish."""


def add_ray(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ray", metavar="ADDRESS|local", help="work on a Ray cluster, or on one started for this run")
    parser.add_argument("--workers", type=positive, help="with --ray; the default is one a node, and at least two")
    parser.add_argument("--worker-gpus", type=_share, default=0.0, metavar="SHARE", help="of a GPU, for each worker")


def working(
    prepare: Callable[[argparse.Namespace], Work], arguments: argparse.Namespace, width: int
) -> AbstractContextManager[Work]:
    """`prepare` runs once in each process that does the work. `width` is how many items one has in hand at a time."""
    if not arguments.ray:
        if arguments.workers or arguments.worker_gpus:
            raise InputError("--workers and --worker-gpus need --ray")
        return nullcontext(prepare(arguments))
    from prostep.cli.cluster import on_ray

    return on_ray(partial(prepare, arguments), arguments.ray, arguments.workers, arguments.worker_gpus, width)


def _share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"must be from 0 to 1, not {text}")
    return float(text)
