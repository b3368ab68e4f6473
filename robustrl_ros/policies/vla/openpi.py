"""A client of openpi's websocket server: one msgpack map out, and one back."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import RunError, within
from robustrl_ros.core.units import Seconds
from robustrl_ros.messages.model_servers import OPENPI, Unreadable, actions_in, last_line, pack, unpack
from robustrl_ros.policies.vla.backend import BACKENDS, Backend, NoAnswer, Planner, stacked
from robustrl_ros.policies.vla.card import VlaCard
from robustrl_ros.policies.vla.connection import (
    API_KEY,
    API_URL,
    Connection,
    ServerFault,
    authorization_for,
    check_url,
    need_websockets,
)
from robustrl_ros.policies.vla.conventions import Request

PAUSE = 0.25  # s before connecting again


@BACKENDS.register("openpi")
class Openpi(Backend):
    url: str = "ws://localhost:8000"
    timeout: Seconds = Field(2.0, gt=0)  # for a reply
    first_timeout: Seconds = Field(120.0, gt=0)  # for the first, in which the server compiles its model
    retries: int = Field(3, ge=0, le=1000)  # in a row, before the run fails

    def check(self, card: VlaCard, folder: Path) -> None:
        with within("url"):
            check_url(self.url)

    def load(self, card: VlaCard) -> Planner:
        need_websockets("an openpi server")
        return OpenpiClient(self, card.prompt)


class OpenpiClient(Planner):
    """The protocol has no request id. So a connection that misses a reply is dropped, or the next would take it."""

    def __init__(self, settings: Openpi, prompt: str) -> None:
        self._settings, self._prompt, self._name = settings, prompt, f"the openpi server at {settings.url}"
        self._authorization = authorization_for(settings.url)
        self._connection: Connection | None = None
        self._answered, self._failures = False, 0

    def plan(self, request: Request) -> np.ndarray:
        arrays: dict[str, Any] = {**request.images, **request.state, self._prompt: request.prompts}
        asked = [{key: x[row] for key, x in arrays.items()} for row in range(len(request.prompts))]
        return stacked([self._ask(observation) for observation in asked], self._name)

    def _ask(self, observation: dict[str, Any]) -> np.ndarray:
        settings = self._settings
        try:
            if self._connection is None:
                self._connection = Connection(settings.url, opening := max(settings.timeout, 2), self._authorization)
                self._connection.receive(opening)  # the server speaks first, with its metadata
            self._connection.send(pack(OPENPI, observation))
            reply = self._connection.receive(settings.timeout if self._answered else settings.first_timeout)
        except ServerFault as fault:
            raise self._failure(str(fault)) from None
        if isinstance(reply, str):
            self._hang_up()
            raise RunError(f"{self._name} failed with: {last_line(reply)}. It was sent {', '.join(observation)}")
        try:
            actions = actions_in(unpack(reply))
        except Unreadable as error:
            raise RunError(f"{self._name} replied with no readable `actions` ({error})") from None
        self._answered, self._failures = True, 0
        return actions

    def _hang_up(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _failure(self, what: str) -> Exception:
        self._hang_up()
        self._failures += 1
        if not self._answered:
            return RunError(
                f"{self._name} {what}. Start it with openpi's scripts/serve_policy.py, or give its address with "
                f"--set policy_options.backend.url=ws://HOST:PORT. A key goes in {API_KEY}, for the server in {API_URL}"
                ". A server of vla-eval's needs another card, such as vla_eval_libero"
            )
        if self._failures > self._settings.retries:
            return RunError(f"{self._name} {what}, and has failed {self._failures} times in a row")
        time.sleep(PAUSE)
        return NoAnswer(what)
