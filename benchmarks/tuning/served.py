"""A causal policy, merged and served by llama.cpp on loopback."""

import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from prostep import Trajectory
from prostep.engine.factory import find_policy
from prostep.models.local.loading import load_tokenizer
from prostep.policies.causal import TextForm
from prostep_training.trainers.causal import tokenized


@contextmanager
def served(policy: Path, llama_cpp: Path) -> Iterator[str]:
    """Yield the server's URL, without /v1. `llama_cpp` is a checkout, built in `build/`."""
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as free:
        merged, weights, port = Path(folder, "merged"), Path(folder, "policy.gguf"), free.getsockname()[1]
        for words in (
            ["-m", "prostep_training", "merge", policy, "--out", merged],
            [llama_cpp / "convert_hf_to_gguf.py", merged, "--outtype", "f16", "--outfile", weights],
        ):
            if (done := subprocess.run([sys.executable, *words], capture_output=True, text=True)).returncode:
                sys.exit(done.stderr)
        free.close()
        flags = f"--host 127.0.0.1 --port {port} --parallel 8 --ctx-size 32768 --cache-ram 0 --log-verbosity 1".split()
        named = "--model", weights, "--alias", find_policy(policy).version  # a resumed run asks for the same name
        with subprocess.Popen([llama_cpp / "build/bin/llama-server", *named, *flags]) as server:
            try:
                yield _ready(f"http://127.0.0.1:{port}", server)
            finally:
                server.terminate()


def _ready(url: str, server: subprocess.Popen[bytes]) -> str:
    while server.poll() is None:
        with suppress(httpx2.HTTPError):
            httpx2.get(f"{url}/health").raise_for_status()
            return url
        time.sleep(0.2)
    sys.exit(f"llama-server ended with status {server.returncode}")


def same_tokens(policy: Path, url: str, steps: Iterable[Trajectory]) -> Iterator[bool]:
    """Yield whether the server reads the prompt of each trajectory's last step as the tokens of training."""
    adapter = find_policy(policy)
    examples = list(map(TextForm.of(adapter).example, steps))
    for (prompt, _), row in zip(examples, tokenized(load_tokenizer(adapter.base), examples), strict=True):
        reply = httpx2.post(f"{url}/tokenize", json={"content": prompt, "add_special": True}).raise_for_status()
        yield reply.json()["tokens"] == row["input_ids"][: row["completion_mask"].index(1)]
