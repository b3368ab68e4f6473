"""A websocket to a model server, and who may be given its key."""

from __future__ import annotations

import contextlib
import os
import socket
import struct
import sys
from collections.abc import Iterator
from urllib.parse import urlsplit

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.plugins import require
from robustrl_ros.messages.model_servers import MAX_FRAME

API_KEY = "OPENPI_API_KEY"  # in the environment, so that it is in no card and no manifest
API_URL = "OPENPI_API_URL"  # the one server that gets the key. A card or a scenario may be a stranger's


class ServerFault(Exception):
    """Its text follows the server's name, as in `gave no reply in 2 s`."""


class Silence(ServerFault):
    pass


def need_websockets(purpose: str) -> None:
    for module in ("websockets", "msgpack"):
        require(module, "openpi", purpose)


def _origin(url: str) -> tuple[str, str | None, int] | None:
    try:
        parts = urlsplit(url.strip())
        return parts.scheme, parts.hostname, {"wss": 443}.get(parts.scheme, 80) if parts.port is None else parts.port
    except ValueError:
        return None


def check_url(url: str) -> None:
    if not (origin := _origin(url)) or origin[0] not in ("ws", "wss") or not all(origin):
        raise InputError(f"expected ws://HOST:PORT or wss://HOST, not {url[:80]!r}")


def entrust(url: str) -> None:
    """The user typed this server's address, so it gets the key, unless they named another. Nodes inherit that."""
    os.environ[API_URL] = os.environ.get(API_URL) or url


def authorization_for(url: str) -> str | None:
    key = os.environ.get(API_KEY)
    if key and _origin(url) != _origin(os.environ.get(API_URL, "")):
        print(f"{API_KEY} is not sent to {url[:200]!r}; if it is for that server, set {API_URL} to it", file=sys.stderr)
        return None
    return f"Api-Key {key}" if key else None


class Connection:
    """Whatever goes wrong with it is a `ServerFault`. `timeout` is for opening it, and for a frame to be taken."""

    def __init__(self, url: str, timeout: float, authorization: str | None = None) -> None:
        from websockets.sync.client import connect

        self._closing = contextlib.ExitStack()
        with self._faults("cannot be reached"):
            opening = connect(
                url, compression=None, max_size=MAX_FRAME, open_timeout=timeout, close_timeout=0.1, proxy=None,
                ping_interval=None, additional_headers={"Authorization": authorization} if authorization else None,
            )  # fmt: skip
            self._socket = self._closing.enter_context(opening)
        self._socket.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", round(timeout) + 1, 0))

    @staticmethod
    @contextlib.contextmanager
    def _faults(what: str = "dropped the connection") -> Iterator[None]:
        from websockets.exceptions import WebSocketException

        try:
            yield
        except (OSError, WebSocketException) as error:
            raise ServerFault(f"{what} ({error})") from None

    def send(self, frame: bytes) -> None:
        with self._faults():
            self._socket.send(frame)

    def receive(self, timeout: float) -> bytes | str:
        with self._faults():
            try:
                return self._socket.recv(timeout)
            except TimeoutError:
                raise Silence(f"gave no reply in {timeout:g} s") from None

    def close(self) -> None:
        self._closing.close()
