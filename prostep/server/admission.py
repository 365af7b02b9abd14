"""Admission control: check a request's key, its size and the queue's limit before any work is done for it."""

import asyncio
import hmac
import math
import time
from contextlib import suppress
from ipaddress import ip_address

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from prostep.verifiers.remote_schema import KEY

MAX_BODY = 4 * 2**20
UPLOAD_SECONDS = 30
OPEN_PATHS = ("/health", "/ready", "/docs", "/openapi.json")
_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160)


class Queue:
    """Counts the requests in flight. They all run at once, and do their waiting in the models' batches."""

    def __init__(self, limit: int, metrics: CollectorRegistry) -> None:
        self.limit, self.length = limit, 0
        self._last_seconds = 1.0
        Gauge("prostep_requests_in_hand", "Accepted, and not yet answered", registry=metrics).set_function(
            lambda: self.length
        )
        self._seconds = Histogram(
            "prostep_request_seconds", "From accepting a request to its end", buckets=_BUCKETS, registry=metrics
        )

    @property
    def full(self) -> bool:
        return self.length >= self.limit

    def enter(self) -> float:
        """Count a request in and return its start time, or raise a 429 if the queue is full."""
        if self.full:
            message = f"the server has {self.limit} requests in flight, which is its limit; try again later"
            raise HTTPException(429, message, {"Retry-After": str(math.ceil(self._last_seconds))})
        self.length += 1
        return time.monotonic()

    def leave(self, entered: float) -> None:
        """Count a request out, and record how long it took."""
        self.length -= 1
        self._last_seconds = max(time.monotonic() - entered, 0.001)
        self._seconds.observe(self._last_seconds)


class Gate:
    """Admits or refuses each request.

    It is ASGI middleware, so that a request is refused before its body is read, and a stream keeps its place in the
    queue until it ends.
    """

    def __init__(self, app: ASGIApp, key: str, queue: Queue, metrics: CollectorRegistry) -> None:
        self._app, self._key, self._queue = app, key, queue
        self._responses = Counter("prostep_responses", "Probes and docs aside", ["status"], registry=metrics)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or (scope["path"] in OPEN_PATHS and scope["method"] == "GET"):
            return await self._app(scope, receive, send)

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._responses.labels(message["status"]).inc()
            await send(message)

        request = Request(scope, receive)
        try:
            self._check_caller(request)
            await (self._admit(request, counted) if request.method == "POST" else self._app(scope, receive, counted))
        except HTTPException as refusal:
            await JSONResponse({"error": refusal.detail}, refusal.status_code, refusal.headers)(scope, receive, counted)

    def _check_caller(self, request: Request) -> None:
        if not self._key:
            # A web page can reach loopback under a name of its own, and would then be free to read the answers.
            if not is_loopback(request.url.hostname or ""):
                raise HTTPException(403, f"without {KEY}, the server answers only as localhost or 127.0.0.1")
            return
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            cause = f"no API key: send the server's {KEY} in the header 'Authorization: Bearer KEY'"
        elif not hmac.compare_digest(given.strip().encode(), self._key.encode()):
            cause = f"wrong API key: it is not the server's {KEY}"
        else:
            return
        raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})

    async def _admit(self, request: Request, send: Send) -> None:
        entered = self._queue.enter()
        try:
            with suppress(ClientDisconnect):
                await self._while_connected(request, await _body(request), send)
        finally:
            self._queue.leave(entered)

    async def _while_connected(self, request: Request, body: bytes, send: Send) -> None:
        """Handle a request, and cancel the work if its client leaves. Otherwise overload would never clear."""
        inbox: asyncio.Queue[Message] = asyncio.Queue()
        inbox.put_nowait({"type": "http.request", "body": body})
        work = asyncio.ensure_future(self._app(request.scope, inbox.get, send))
        gone = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
        finally:
            gone.cancel()
            work.cancel()
        with suppress(asyncio.CancelledError):
            await work


def is_loopback(host: str) -> bool:
    """Return whether a host is `localhost` or a loopback address."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def _body(request: Request) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY:
                    raise HTTPException(413, f"the body is larger than the limit of {MAX_BODY // 2**20} MB")
    except TimeoutError:
        raise HTTPException(408, f"the body did not arrive within {UPLOAD_SECONDS} seconds") from None
    return bytes(body)
