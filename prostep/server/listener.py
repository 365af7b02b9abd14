"""The service's socket, and its life on uvicorn."""

import signal
import socket
import sys

import uvicorn
from starlette.types import ASGIApp

from prostep.errors import InputError
from prostep.server.admission import is_loopback
from prostep.verifiers.remote_schema import KEY


def listen(host: str, port: int, key: str) -> socket.socket:
    """The address that is checked is the one that is bound, whatever a name may stand for."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, socket.AF_INET6 if ":" in host else socket.AF_INET)[0]
        if not key and not is_loopback(str(address[0])):
            raise InputError(f"refusing to listen on {host} without a key: set {KEY}, or stay on 127.0.0.1")
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply's body waits 40 ms for its head
    return listener


def url(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Until SIGTERM or Ctrl-C, on which uvicorn stops listening and answers the requests in hand."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # it then raises the signal again
    uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none")).run([listener])
