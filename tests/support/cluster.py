"""A real Ray cluster whose nodes are all on loopback, and call nobody. Run as a module, this is `ray` itself."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from unittest.mock import patch

LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
"""For a command that joins it. Without the first, Ray trades 127.0.0.1 for the machine's outer address."""
TOKEN = {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
"""For the nodes and the commands that join them. `ray start` needs a token, and makes none."""
_NODE = (
    "--block --node-ip-address 127.0.0.1 --num-cpus 1 --num-gpus 1 --object-store-memory 100000000 "
    "--disable-usage-stats --min-worker-port 0 --max-worker-port 0 --dashboard-agent-listen-port 0"
)
_HEAD = "--head --include-dashboard false --no-monitor"
_QUICK = {"RAY_health_check_period_ms": "500", "PYTHONUNBUFFERED": "1"}


@dataclass
class Cluster:
    address: str
    nodes: list = field(default_factory=list)


@contextmanager
def cluster(size):
    """Each node claims one CPU and one GPU. They work in a folder of their own, as those on other machines would."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    started = Cluster(f"127.0.0.1:{port}")
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))  # short, for sockets
        head = [*_HEAD.split(), "--port", str(port), "--temp-dir", folder]
        for flags in [head, *[["--address", started.address]] * (size - 1)]:
            node = subprocess.Popen(
                [sys.executable, "-P", __file__, "start", *_NODE.split(), *flags],
                cwd=folder,
                env=os.environ | _QUICK | TOKEN,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                start_new_session=True,
            )
            stack.enter_context(node)
            stack.callback(kill, node)
            said = ""
            while "Ray runtime started" not in said:
                line = node.stdout.readline()
                assert line, said
                said += line
            started.nodes.append(node)
        yield started


def visible_gpus(query):
    """A retriever for the bridge question, whose first passage says which GPUs its process may use."""
    from tests.support import bridge  # here, since the nodes run this file outside the repository

    return [f"GPUs: [{os.environ.get('CUDA_VISIBLE_DEVICES', 'all')}]", *bridge.retriever(query)]


def kill(node):
    """A node and all that it started, as if its machine had lost power."""
    with suppress(ProcessLookupError):
        os.killpg(node.pid, signal.SIGKILL)


if __name__ == "__main__":
    from ray.scripts.scripts import main

    os.environ.update(LOOPBACK)  # only for its children: a command that has read the first will start no second node
    with (
        patch("ray._private.services.get_node_ip_address", return_value="127.0.0.1"),
        patch("ray.scripts.scripts.get_ray_client_dependency_error", return_value="it needs a fixed port"),
        patch("ray._private.node.Node.start_api_server"),  # it probes cloud metadata, and reports that it is off
    ):
        main()
