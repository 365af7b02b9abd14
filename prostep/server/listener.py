"""Open the service's socket, and run the app on uvicorn."""

import signal
import socket
import sys

import uvicorn
from starlette.types import ASGIApp

from prostep.errors import InputError
from prostep.server.admission import is_loopback
from prostep.verifiers.remote_schema import KEY


def listen(host: str, port: int, key: str) -> socket.socket:
    """Return a listening socket. Without a key, only a loopback address is allowed.

    The host is resolved once, so the address that is checked is the one that is bound.
    """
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
    """Return the URL at which a socket listens."""
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Serve until SIGTERM or Ctrl-C, and then finish the requests in flight."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # it then raises the signal again
    uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none")).run([listener])
