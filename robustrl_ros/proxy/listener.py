"""The proxy's own websocket server: who may connect, which protocol each side speaks, and who is told of a fault."""

from __future__ import annotations

import contextlib
import http
import ipaddress
import itertools
import logging
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator

from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response
from websockets.sync.server import ServerConnection, serve

from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.messages import model_servers as wire
from robustrl_ros.messages.model_servers import MAX_FRAME, OPENPI, VLA_EVAL, Unreadable
from robustrl_ros.policies.vla.connection import Connection, ServerFault, Silence
from robustrl_ros.proxy.planning import Plans
from robustrl_ros.proxy.results import STOPPED, Results
from robustrl_ros.proxy.sessions import SESSIONS, Session

FIRST_WORD = 1.0  # s. vla-eval's client and openpi's server speak first, and the other two wait
OPENING = 10.0  # s for the server to take a connection


def listening_socket(typed: str) -> socket.socket:
    """From `PORT`, which is on loopback, or `HOST:PORT`."""
    host, _, port = typed.strip().rpartition(":")
    if not re.fullmatch("[0-9]{1,5}", port) or int(port) > 65535:
        raise InputError(f"expected PORT or HOST:PORT, not {typed[:80]!r}", "--listen")
    host = host.strip("[]") or "127.0.0.1"
    try:
        return socket.create_server((host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {host[:80]}:{port} ({error})", "--listen") from None


def is_loopback(listening: socket.socket) -> bool:
    return ipaddress.ip_address(listening.getsockname()[0]).is_loopback


def protocol_of_server(url: str, authorization: str | None) -> str:
    """It is greeted only if it stays silent, since openpi's would take a greeting for an observation."""
    with contextlib.closing(Connection(url, OPENING, authorization)) as server:
        try:
            first = server.receive(FIRST_WORD)
        except Silence:
            server.send(wire.vla_eval_frame("hello", wire.VLA_EVAL_HELLO, 1))
            first = server.receive(OPENING)
    try:
        return VLA_EVAL if wire.unpack(first).get("type") == "hello" else OPENPI
    except Unreadable as error:
        raise ServerFault(f"speaks neither openpi's protocol nor vla-eval's ({error})") from None


class Listener:
    """It serves until `stopped` is set. It sets that itself on a `refusal`, which no later episode would escape."""

    def __init__(
        self, plans: Plans, results: Results, url: str, authorization: str | None,
        protocols: tuple[str | None, str | None], complain: Callable[[str], None],
    ) -> None:  # fmt: skip
        """`protocols` are the benchmark's and the server's, where they are known."""
        self._plans, self._results, self._url, self._authorization = plans, results, url, authorization
        self._protocols, self._complain = protocols, complain
        self._open: set[ServerConnection] = set()
        self._idle = threading.Condition()
        self.stopped = threading.Event()
        self.refusal: InputError | None = None

    @contextlib.contextmanager
    def serving(self, listening: socket.socket) -> Iterator[None]:
        quiet = logging.Logger("proxy", logging.CRITICAL)  # a port scan is no error of ours
        server = serve(
            self._serve, sock=listening, compression=None, max_size=MAX_FRAME, ping_interval=None, close_timeout=1,
            origins=[None], process_request=self._admit, logger=quiet,  # no origin, so no web page can use the server
        )  # fmt: skip
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            for benchmark in list(self._open):
                benchmark.close(CloseCode.GOING_AWAY, STOPPED)
            with self._idle:  # a benchmark's last `episode_end` may still be on its way through
                self._idle.wait_for(lambda: not self._open, 2)
            listening.close()

    def _serve(self, benchmark: ServerConnection) -> None:
        self._open.add(benchmark)
        try:
            with contextlib.suppress(ConnectionClosed):
                self._run(benchmark)
        except ServerFault as fault:
            benchmark.close(CloseCode.INTERNAL_ERROR, self._report(fault).encode("ascii", "ignore")[:120].decode())
        finally:
            with self._idle:
                self._open.discard(benchmark)
                self._idle.notify_all()

    def _run(self, benchmark: ServerConnection) -> None:
        protocol, first = self._protocols[0], list[bytes | str]()
        if protocol != OPENPI:
            with contextlib.suppress(TimeoutError):
                first.append(benchmark.recv(None if protocol else FIRST_WORD))
        key = (benchmark.request and benchmark.request.headers.get("Authorization")) or self._authorization
        kind = SESSIONS[VLA_EVAL if first else OPENPI, self._protocols[1] or protocol_of_server(self._url, key)]
        session = kind(self._plans, self._results, benchmark, lambda: Connection(self._url, OPENING, key), self._report)
        try:
            session.run(itertools.chain(first, iter(benchmark.recv, None)))
        except ConnectionClosed as closed:
            self._left(session, closed)
        finally:
            session.hang_up()

    def _left(self, session: Session, closed: ConnectionClosed) -> None:
        too_big = closed.sent and closed.sent.code == CloseCode.MESSAGE_TOO_BIG
        reason = f"the benchmark sent a frame of more than {MAX_FRAME >> 20} MiB" if too_big else "the benchmark left"
        if session.asked and not too_big:  # its own patience may be shorter than `timeout`
            reason += f" after it had waited {time.monotonic() - session.asked:.0f} s for the server at {self._url}"
        session.finish()
        if too_big or (session.episode and not self.stopped.is_set()):
            self._complain(reason)
        session.abandon(STOPPED if self.stopped.is_set() else reason)

    def _report(self, fault: Exception) -> str:
        if isinstance(fault, InputError):
            self.refusal = fault
            threading.Timer(0.2, self.stopped.set).start()  # once the benchmark has been told
            return str(fault)
        if isinstance(fault, ServerFault):
            reason = f"the server at {self._url} {fault}"
        else:
            reason = (
                str(fault)
                if isinstance(fault, RunError)
                else f"a frame of the benchmark's is unreadable ({fault!s:.200})"
            )
        self._complain(reason)
        return reason

    def _admit(self, connection: ServerConnection, request: Request) -> Response | None:
        if self.stopped.is_set():
            return connection.respond(http.HTTPStatus.SERVICE_UNAVAILABLE, f"{STOPPED}\n")
        return connection.respond(http.HTTPStatus.OK, "OK\n") if request.path in ("/health", "/healthz") else None
