"""The time and peak memory of a whole process, start-up included. Linux only."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

PROSTEP = Path(sys.executable).with_name("prostep")


@dataclass(frozen=True)
class Use:
    seconds: float
    megabytes: int


def measure(*command: object, **environment: str) -> Use:
    started = time.perf_counter()
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, command)), env=os.environ | environment, **streams) as process:
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(errors.decode())
    return Use(time.perf_counter() - started, usage.ru_maxrss // 1024)
