import subprocess
import sys
import time


def start(package, *arguments, first="pass"):
    """A package's command in a process of its own, after the statement `first`."""
    code = f"import sys; {first}; from {package}.cli import main; sys.exit(main())"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)], text=True, **pipes)


def kill_when(process, ready):
    while not ready():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    process.kill()
    process.communicate()


def lines(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0
