"""`prostep serve` in a process of its own, on loopback."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx2

KEY = "open-sesame"


@contextmanager
def serving(*flags, key=KEY):
    """A client for it that sends the key, with the service's `process` and `url`."""
    code = "import sys; from prostep.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", code, "serve", "--port", "0", *map(str, flags)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | {"PROSTEP_API_KEY": key}) as run:
        try:
            url = next(line for line in run.stderr if line.startswith("Serving")).split()[-1]
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            with httpx2.Client(base_url=url, headers=headers, timeout=60) as client:
                client.process, client.url = run, url
                client.get("/ready").raise_for_status()
                yield client
        finally:
            run.kill()


def metric(client, name):
    return next(float(line.split()[-1]) for line in client.get("/metrics").text.splitlines() if line.startswith(name))


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
