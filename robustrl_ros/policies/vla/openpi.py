"""A client of openpi's websocket server: one msgpack map out, and one back."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.core.plugins import require
from robustrl_ros.core.units import Seconds
from robustrl_ros.policies.vla.backend import BACKENDS, Backend, NoAnswer, Planner
from robustrl_ros.policies.vla.card import VlaCard
from robustrl_ros.policies.vla.conventions import Request

API_KEY = "OPENPI_API_KEY"  # in the environment, so that it is in no card and no manifest
API_URL = "OPENPI_API_URL"  # the one server that gets the key. A card or a scenario may be a stranger's
MAX_REPLY = 2**24  # bytes
PAUSE = 0.25  # s before connecting again


@BACKENDS.register("openpi")
class Openpi(Backend):
    url: str = "ws://localhost:8000"
    timeout: Seconds = Field(2.0, gt=0)  # for a reply
    first_timeout: Seconds = Field(120.0, gt=0)  # for the first, in which the server compiles its model
    retries: int = Field(3, ge=0, le=1000)  # in a row, before the run fails

    def check(self, card: VlaCard, folder: Path) -> None:
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in ("ws", "wss") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise InputError(f"expected ws://HOST:PORT or wss://HOST, not {self.url[:80]!r}", "url")

    def load(self, card: VlaCard) -> Planner:
        for module in ("websockets", "msgpack"):
            require(module, "openpi", "an openpi server")
        return OpenpiClient(self, card.prompt)


def _origin(url: str) -> tuple[str, str | None, int] | None:
    try:
        parts = urlsplit(url.strip())
        return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "wss" else 80)
    except ValueError:
        return None


def entrust(url: str) -> None:
    """The user typed this server's address, so it gets the key, unless they named another. Nodes inherit that."""
    os.environ[API_URL] = os.environ.get(API_URL) or url


def _key_for(url: str) -> str | None:
    key = os.environ.get(API_KEY)
    if key and _origin(url) != _origin(os.environ.get(API_URL, "")):
        print(f"{API_KEY} is not sent to {url[:200]!r}; if it is for that server, set {API_URL} to it", file=sys.stderr)
        return None
    return key


def _pack_array(x: np.ndarray) -> dict[bytes, Any]:
    return {b"__ndarray__": True, b"data": x.tobytes(), b"dtype": x.dtype.str, b"shape": x.shape}


def _unpack_array(entries: dict[Any, Any]) -> Any:
    if b"__ndarray__" not in entries:
        return entries
    return np.frombuffer(entries[b"data"], np.dtype(entries[b"dtype"])).reshape(entries[b"shape"])


class OpenpiClient(Planner):
    """The protocol has no request id. So a connection that misses a reply is dropped, or the next would take it."""

    def __init__(self, settings: Openpi, prompt: str) -> None:
        self._settings, self._prompt, self._name = settings, prompt, f"the openpi server at {settings.url}"
        self._key = _key_for(settings.url)
        self._socket: Any = None
        self._closing = contextlib.ExitStack()
        self._answered, self._failures = False, 0

    def plan(self, request: Request) -> np.ndarray:
        arrays: dict[str, Any] = {**request.images, **request.state, self._prompt: request.prompts}
        asked = [{key: x[row] for key, x in arrays.items()} for row in range(len(request.prompts))]
        return np.array([self._ask(observation) for observation in asked])

    def _ask(self, observation: dict[str, Any]) -> np.ndarray:
        import msgpack
        from websockets.exceptions import WebSocketException

        timeout = self._settings.timeout if self._answered else self._settings.first_timeout
        try:
            self._socket = self._socket or self._connect()
            self._socket.send(msgpack.packb(observation, default=_pack_array))
            reply = self._socket.recv(timeout)
        except TimeoutError:
            raise self._failure(f"gave no reply in {timeout:g} s") from None
        except (OSError, WebSocketException) as error:
            what = "dropped the connection" if self._socket else "cannot be reached"
            raise self._failure(f"{what} ({error})") from None
        if isinstance(reply, str):
            self._hang_up()
            last = "".join(filter(str.isprintable, reply.strip().rpartition("\n")[2]))[:300]
            raise RunError(f"{self._name} failed with: {last}. It was sent {', '.join(observation)}")
        try:
            actions = np.asarray(msgpack.unpackb(reply, object_hook=_unpack_array)["actions"], dtype=float)
        except (ValueError, TypeError, KeyError) as error:
            raise RunError(f"{self._name} replied with no readable `actions` ({error!r:.200})") from None
        self._answered, self._failures = True, 0
        return actions

    def _connect(self) -> Any:
        from websockets.sync.client import connect

        timeout, key = max(self._settings.timeout, 2), self._key
        opening = connect(
            self._settings.url, compression=None, max_size=MAX_REPLY, open_timeout=timeout, close_timeout=0.1,
            ping_interval=None, proxy=None, additional_headers={"Authorization": f"Api-Key {key}"} if key else None,
        )  # fmt: skip
        self._socket = self._closing.enter_context(opening)
        self._socket.recv(timeout)  # the server speaks first, with its metadata
        return self._socket

    def _hang_up(self) -> None:
        self._closing.close()
        self._socket = None

    def _failure(self, what: str) -> Exception:
        self._hang_up()
        self._failures += 1
        if not self._answered:
            return RunError(
                f"{self._name} {what}. Start it with openpi's scripts/serve_policy.py, or give its address with "
                f"--set policy_options.backend.url=ws://HOST:PORT. A key goes in {API_KEY}, for the server in {API_URL}"
            )
        if self._failures > self._settings.retries:
            return RunError(f"{self._name} {what}, and has failed {self._failures} times in a row")
        time.sleep(PAUSE)
        return NoAnswer(what)
