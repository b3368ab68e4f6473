"""A client of vla-eval's model servers. They remember each episode, and most hand out one action at a time."""

from __future__ import annotations

import itertools
from pathlib import Path

import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import InputError, RunError, within
from robustrl_ros.core.units import Seconds
from robustrl_ros.messages.model_servers import (
    VLA_EVAL_HELLO,
    Fields,
    Unreadable,
    actions_in,
    last_line,
    shortest,
    vla_eval_frame,
    vla_eval_message,
)
from robustrl_ros.policies.vla.backend import BACKENDS, Backend, Planner, stacked
from robustrl_ros.policies.vla.card import TERMS, VlaCard
from robustrl_ros.policies.vla.connection import Connection, ServerFault, check_url, need_websockets
from robustrl_ros.policies.vla.conventions import Request

_GRIPPERS = {"binary_close_positive": 1, "binary_close_negative": -1}  # the sign of `closed` less `open`
_FOLLOWED = ("send_wrist_image", "send_state", "absolute_action", "quat_no_antipodal")


@BACKENDS.register("vla-eval")
class VlaEval(Backend):
    may_keep_chunks = True

    url: str = "ws://localhost:8000"
    timeout: Seconds = Field(30.0, gt=0)  # for a reply
    first_timeout: Seconds = Field(120.0, gt=0)

    def check(self, card: VlaCard, folder: Path) -> None:
        with within("url"):
            check_url(self.url)

    def load(self, card: VlaCard) -> Planner:
        need_websockets("a vla-eval server")
        return VlaEvalClient(self, card)


class VlaEvalSession:
    """One connection, which runs one episode at a time. Whatever goes wrong with it is a `ServerFault`."""

    def __init__(self, connection: Connection, timeout: float) -> None:
        self._connection, self._numbers, self._steps = connection, itertools.count(1), 0
        self.hello = self._ask("hello", VLA_EVAL_HELLO, "hello", timeout)
        self.wishes: Fields = self.hello.get("observation_params") or {}

    def begin_episode(self, name: str) -> None:
        if self._steps:
            self._send("episode_end", {"metrics": {}, "steps": self._steps})
        self._send("episode_start", {"task": {"name": name}})
        self._steps = 0

    def act(self, observation: Fields, timeout: float) -> Fields:
        self._steps += 1
        return self._ask("observation", observation, "action", timeout)

    def _send(self, kind: str, payload: Fields) -> int:
        self._connection.send(vla_eval_frame(kind, payload, number := next(self._numbers)))
        return number

    def _ask(self, kind: str, payload: Fields, expected: str, timeout: float) -> Fields:
        number = self._send(kind, payload)
        try:
            reply = vla_eval_message(self._connection.receive(timeout))
        except Unreadable as error:
            raise ServerFault(f"does not speak vla-eval's protocol ({error})") from None
        if reply["type"] == "error":
            raise ServerFault(f"failed with: {last_line(reply['payload'].get('error'))}")
        if (reply["type"], reply["seq"]) != (expected, number):
            raise ServerFault(f"answered message {number} with the {last_line(reply['type'])} for {reply['seq']}")
        answer: Fields = reply["payload"]
        return answer


class VlaEvalClient(Planner):
    """It never asks twice: a new connection would have forgotten the episode, and would change it unseen."""

    def __init__(self, settings: VlaEval, card: VlaCard) -> None:
        self._settings, self._card, self._name = settings, card, f"the vla-eval server at {settings.url}"
        self._sessions: dict[int, VlaEvalSession] = {}
        self._timeout = settings.first_timeout
        try:
            self._check(self._session(0))
        except ServerFault as fault:
            raise InputError(
                f"{self._name} {fault}. Start it with `vla-eval serve`, or give its address with "
                "--set policy_options.backend.url=ws://HOST:PORT. openpi's server needs a card such as openpi_libero"
            ) from None

    def _session(self, slot: int) -> VlaEvalSession:
        if slot not in self._sessions:
            timeout = self._settings.timeout
            self._sessions[slot] = VlaEvalSession(Connection(self._settings.url, timeout), timeout)
        return self._sessions[slot]

    def _check(self, session: VlaEvalSession) -> None:
        """What the server says of itself must agree with the card."""
        card, wishes, specs = self._card, session.wishes, session.hello.get("action_spec") or {}
        formats = {str(spec.get("format")) for spec in specs.values()}
        absolute = wishes.get("absolute_action") or any(name.startswith("absolute") for name in formats)
        closing = np.sign(card.gripper.closed - card.gripper.open)
        for differs, what, key in (
            (wishes.get("send_wrist_image") and len(card.images) < 2, "reads a wrist camera", "images"),
            (wishes.get("send_state") and not card.state, "reads a state", "state"),
            (absolute and card.action.kind != "absolute", "gives absolute actions", "action"),
            ("delta_xyz" in formats and card.action.kind == "absolute", "gives deltas", "action"),
            (any(_GRIPPERS.get(name) == -closing for name in formats), "closes the hand the other way", "gripper"),
        ):
            if differs:
                raise InputError(f"{self._name} says that it {what}; change the card's `{key}`")
        if others := {key: x for key, x in wishes.items() if key not in _FOLLOWED}:
            self.assumptions = [f"{self._name} asks its benchmark for {others!s:.200}. Here `task_options` decide."]

    def plan(self, request: Request) -> np.ndarray:
        try:
            return stacked([self._ask(request.row(row)) for row in range(len(request.prompts))], self._name)
        except ServerFault as fault:
            raise RunError(f"{self._name} {fault}") from None
        except Unreadable as error:
            raise RunError(f"{self._name} replied with no readable `actions` ({error})") from None

    def _ask(self, request: Request) -> np.ndarray:
        session, (prompt,) = self._session(request.slots[0]), request.prompts
        if request.firsts[0]:
            session.begin_episode(prompt)
        state = {key: x[0].copy() for key, x in request.state.items()}
        for key, terms in self._card.state.items():
            for term, end in zip(terms, itertools.accumulate(map(TERMS.__getitem__, terms)), strict=True):
                if term == "tool_axis_angle" and not session.wishes.get("quat_no_antipodal"):
                    state[key][end - 3 : end] = shortest(state[key][end - 3 : end])
        images = {key: x[0] for key, x in request.images.items()}
        reply = session.act({"images": images, "task_description": prompt, **state}, self._timeout)
        self._timeout = self._settings.timeout
        return np.atleast_2d(actions_in(reply))
