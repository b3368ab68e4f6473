"""One benchmark's connection and its own to the server, for each pair of protocols."""

from __future__ import annotations

import contextlib
import json
import threading
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode

from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.messages import model_servers as wire
from robustrl_ros.messages.model_servers import OPENPI, VLA_EVAL, Fields, Unreadable
from robustrl_ros.policies.vla.connection import Connection, ServerFault, Silence
from robustrl_ros.policies.vla.vla_eval import VlaEvalSession
from robustrl_ros.proxy import translation
from robustrl_ros.proxy.episode import Episode
from robustrl_ros.proxy.observations import in_the_form_of
from robustrl_ros.proxy.planning import NO_STEPS, Plans, check_memoryless
from robustrl_ros.proxy.results import Results
from robustrl_ros.results.episode_file import as_text

if TYPE_CHECKING:
    from websockets.sync.server import ServerConnection

POLL = 0.2  # s between looks at a silent server


@contextlib.contextmanager
def _from_the_server() -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise ServerFault(f"sent a reply with no readable actions ({error})") from None


def _with_actions(reply: Fields, episode: Episode) -> Fields:
    """`reply` itself, if no stage has changed its actions."""
    actions, key = wire.actions_in(reply), "actions" if "actions" in reply else "action"
    if (shifted := episode.act(actions)) is actions:
        return reply
    if actions.dtype.kind != "f":
        raise InputError("the server's actions are whole numbers, and the proxy shifts only continuous ones")
    return reply | {key: in_the_form_of(reply[key], shifted)}


class Session:
    """A fault is a `ServerFault` if the server's, and an `InputError` if the scenario's. Any other is the benchmark's.

    `report` is told of each, and gives its reason in words.
    """

    def __init__(
        self, plans: Plans, results: Results, benchmark: ServerConnection, connect: Callable[[], Connection],
        report: Callable[[Exception], str],
    ) -> None:  # fmt: skip
        self.plans, self.results, self.benchmark = plans, results, benchmark
        self._connect, self._report = connect, report
        self.timeout = plans.scenario.timeout
        self.episode: Episode | None = None
        self.asked: float | None = None  # since when the server owes a reply that another thread waits for
        self._server: Connection | None = None

    def run(self, frames: Iterator[bytes | str]) -> None:
        """Until the benchmark leaves."""
        raise NotImplementedError

    @property
    def server(self) -> Connection:
        """It is opened at first use, and again after a fault."""
        if self._server is None:
            self._server = self._connect()
            self.opened(self._server)
        return self._server

    def opened(self, server: Connection) -> None: ...

    def hang_up(self) -> None:
        server, self._server = self._server, None
        if server:
            server.close()

    def finish(self) -> None:
        """The benchmark has left. That ends an episode, where its protocol has no other way to."""

    def abandon(self, reason: str) -> None:
        if self.episode:
            self.results.lose(self.episode.attempt, reason)
        self.episode = None

    def fail(self, fault: Exception) -> str:
        """Gives what to tell the benchmark."""
        self.abandon(reason := self._report(fault))
        self.hang_up()
        return f"robustrl proxy: {reason}"

    def ask_openpi(self, frame: bytes) -> tuple[bytes, Fields]:
        self.server.send(frame)
        if isinstance(reply := self.server.receive(self.timeout), str):
            raise ServerFault(f"failed with: {wire.last_line(reply)}")
        with _from_the_server():
            return reply, wire.unpack(reply)


class _FromVlaEval(Session):
    """It knows where episodes begin, and how they end. A fault costs one episode: the benchmark stays connected."""

    seq = 0  # of the benchmark's last message
    name: object = None  # the benchmark's
    wishes: Fields  # the server's
    _greeting = False  # the benchmark waits for a `hello`
    _failed = False  # it has been told that this episode has failed

    def run(self, frames: Iterator[bytes | str]) -> None:
        self.wishes, self.lock = {}, threading.Lock()
        for frame in frames:
            with self.guarded():
                self._hear(frame)

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        with self.lock:
            try:
                yield
            except ConnectionClosed:
                raise
            except Exception as fault:
                between = isinstance(fault, ServerFault) and not self.episode and not self._greeting
                told, self._failed, self._greeting = self.fail(fault), True, False
                if not between:  # or the next episode would take it for its own
                    self.benchmark.send(wire.vla_eval_frame("error", {"error": told}, self.seq))

    def _hear(self, frame: bytes | str) -> None:
        message = wire.vla_eval_message(frame)
        kind, payload, self.seq = message["type"], message["payload"], message["seq"]
        if kind == "hello":
            self.name, self._greeting, self._failed = payload.get("benchmark"), True, False
        elif kind == "episode_start":
            self._failed = False
            self.begin(payload)
        elif self._failed:
            return
        elif kind == "observation":
            if not self.episode:
                raise RunError("the benchmark sent an observation outside an episode")
            payload = self.episode.observe(payload)
        elif kind == "episode_end" and (ended := self.episode):
            self.episode, metrics = None, payload.get("metrics")
            ended.finish(metrics.get("success") if isinstance(metrics, dict) else None)
        self.pass_on(frame, message, payload)

    def begin(self, payload: Fields) -> None:
        self.abandon("the benchmark began another episode")
        task = payload["task"] if isinstance(payload.get("task"), dict) else {}
        self.plans.check_known(settings := self.plans.settings.for_episode(task, self.wishes))
        named = {key: task[key] for key in sorted(task, key=str)} | ({"benchmark": self.name} if self.name else {})
        key = ", ".join(f"{wire.last_line(key)} {json.dumps(value, default=str)}" for key, value in named.items())
        self.episode = Episode(
            self.plans, self.results, settings, self.results.begin(as_text(key), "episode_idx" in task)
        )

    def pass_on(self, frame: Any, message: Fields, payload: Fields) -> None:
        raise NotImplementedError


class VlaEvalToVlaEval(_FromVlaEval):
    """The two directions have a thread each, since in vla-eval's live mode not every observation is answered."""

    _hello: Any = None  # the benchmark's frame, with which each new connection is greeted

    def opened(self, server: Connection) -> None:
        self.asked = None
        if self._hello and not self._greeting:
            server.send(self._hello)
        threading.Thread(target=self._pass_back, args=(server,), daemon=True).start()

    def begin(self, payload: Fields) -> None:
        super().begin(payload)
        if self.episode and payload.get("mode") == "live":
            self.episode.check_memoryless("action", "in live mode actions come when they are ready")

    def pass_on(self, frame: Any, message: Fields, payload: Fields) -> None:
        self._hello = frame if message["type"] == "hello" else self._hello
        unchanged = payload is message["payload"]
        self.server.send(frame if unchanged else wire.pack(VLA_EVAL, message | {"payload": payload}))
        if message["type"] in ("hello", "observation", "episode_end"):
            self.asked = None if message["type"] == "episode_end" else self.asked or time.monotonic()

    def _pass_back(self, server: Connection) -> None:
        with contextlib.suppress(ConnectionClosed):
            while server is self._server:
                try:
                    heard: bytes | str | ServerFault = server.receive(POLL)
                except ServerFault as fault:
                    heard = fault
                with self.guarded(), _from_the_server():
                    if server is self._server:
                        self._answer(heard)

    def _answer(self, heard: bytes | str | ServerFault) -> None:
        if isinstance(heard, Silence):
            if self.asked and time.monotonic() - self.asked > self.timeout:
                raise Silence(f"gave no reply in {self.timeout:g} s")
        elif isinstance(heard, ServerFault):
            raise heard
        elif frame := self._shifted(heard):
            self.asked = None
            self.benchmark.send(frame)

    def _shifted(self, frame: bytes | str) -> bytes | str | None:
        message, episode = wire.vla_eval_message(frame), self.episode
        kind, payload = message["type"], message["payload"]
        if kind == "hello":
            self.wishes, awaited, self._greeting = payload.get("observation_params") or {}, self._greeting, False
            return frame if awaited else None
        if kind == "error":
            raise ServerFault(f"failed with: {wire.last_line(payload.get('error'))}")
        if kind == "action" and episode and episode.steps:
            if not episode.acts and not isinstance(payload.get("actions"), np.ndarray | list):
                return frame  # some benchmarks take actions in a form of their own
            if (shifted := _with_actions(payload, episode)) is not payload:
                return wire.pack(VLA_EVAL, message | {"payload": shifted})
        return frame


class VlaEvalToOpenpi(_FromVlaEval):
    """It keeps each chunk and hands out an action a step, as openpi's own client does."""

    def opened(self, server: Connection) -> None:
        server.receive(self.timeout)  # its metadata

    def begin(self, payload: Fields) -> None:
        if payload.get("mode") == "live":
            raise InputError("vla-eval's live mode needs one of its own servers, and this one is openpi's")
        super().begin(payload)
        self._chunk: list[np.ndarray] = []

    def pass_on(self, frame: Any, message: Fields, payload: Fields) -> None:
        settings = self.plans.settings
        if message["type"] == "hello":
            self.server  # noqa: B018 - so that a server which is absent shows now
            self._greeting = False
            self.benchmark.send(wire.vla_eval_frame("hello", translation.hello_for_openpi(settings), self.seq))
        elif message["type"] == "observation" and self.episode:
            if not self._chunk:
                _, reply = self.ask_openpi(wire.pack(OPENPI, translation.to_openpi(payload, settings)))
                with _from_the_server():
                    self.episode.check(chunk := np.atleast_2d(wire.actions_in(reply)))
                if len(chunk) < settings.chunk_steps:
                    raise ServerFault(
                        f"planned {len(chunk)} actions, and `proxy.chunk_steps` is {settings.chunk_steps}"
                    )
                self._chunk = list(chunk[: settings.chunk_steps])
            answer = _with_actions({"actions": self._chunk.pop(0)}, self.episode)
            self.benchmark.send(wire.vla_eval_frame("action", answer, self.seq))


class _FromOpenpi(Session):
    """Its wire has no episodes. The requests in a row that have one instruction count as one, with no success."""

    def run(self, frames: Iterator[bytes | str]) -> None:
        """It reports a fault as openpi's own server does."""
        try:
            self._relay(frames)
        except ConnectionClosed:
            raise
        except Exception as fault:
            self.benchmark.send(self.fail(fault))
            self.benchmark.close(CloseCode.INTERNAL_ERROR)

    def _relay(self, frames: Iterator[bytes | str]) -> None:
        outline, settings, instruction = self.plans.outline, self.plans.settings, None
        self.benchmark.send(self.metadata())
        for frame in frames:
            check_memoryless([*outline.shifts, *outline.defenses], NO_STEPS)
            fields = wire.unpack(frame)
            if not self.episode or str(fields.get(settings.prompt)) != instruction:
                self.finish()
                instruction = str(fields.get(settings.prompt))
                attempt = self.results.begin(json.dumps(instruction[:200]), repeats=False)
                self.episode = Episode(self.plans, self.results, settings, attempt)
            shifted = self.episode.observe(fields)
            self.benchmark.send(self.answer(frame if shifted is fields else None, shifted, self.episode))

    def finish(self) -> None:
        if self.episode:
            self.episode.finish(None)
        self.episode = None

    def metadata(self) -> bytes | str:
        raise NotImplementedError

    def answer(self, unchanged: Any, fields: Fields, episode: Episode) -> bytes:
        """`unchanged` is the frame that `fields` came in, if no stage has changed them."""
        raise NotImplementedError


class OpenpiToOpenpi(_FromOpenpi):
    def metadata(self) -> bytes | str:
        return self.server.receive(self.timeout)

    def answer(self, unchanged: Any, fields: Fields, episode: Episode) -> bytes:
        frame, reply = self.ask_openpi(unchanged or wire.pack(OPENPI, fields))
        with _from_the_server():
            shifted = _with_actions(reply, episode)
        return frame if shifted is reply else wire.pack(OPENPI, shifted)


class OpenpiToVlaEval(_FromOpenpi):
    def metadata(self) -> bytes | str:
        self._session = VlaEvalSession(self.server, self.timeout)
        return wire.pack(OPENPI, self._session.hello)

    def answer(self, unchanged: Any, fields: Fields, episode: Episode) -> bytes:
        observation = translation.to_vla_eval(fields, self.plans.settings, self._session.wishes)
        if episode.steps == 1:
            self._session.begin_episode(observation["task_description"])
        with _from_the_server():
            chunk = np.atleast_2d(wire.actions_in(self._session.act(observation, self.timeout)))
        return wire.pack(OPENPI, _with_actions({"actions": chunk}, episode))


SESSIONS: dict[tuple[str, str], type[Session]] = {
    (VLA_EVAL, VLA_EVAL): VlaEvalToVlaEval, (VLA_EVAL, OPENPI): VlaEvalToOpenpi,
    (OPENPI, OPENPI): OpenpiToOpenpi, (OPENPI, VLA_EVAL): OpenpiToVlaEval,
}  # fmt: skip
"""By the benchmark's protocol and the server's."""
