"""Running a VLA's chunks, an action at each control step, while it plans the next or between its plans."""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from typing import Any

import numpy as np

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.seeds import generator
from robustrl_ros.core.state import State
from robustrl_ros.policies.base import Policy
from robustrl_ros.policies.vla.backend import NoAnswer, Planner
from robustrl_ros.policies.vla.card import MAX_HORIZON, MEASURED
from robustrl_ros.policies.vla.conventions import Conventions, Request

REPORTS, LOG = ("chunks", "held", "inference_time"), "inference_ms"
EXTRA_INFERENCE, EXTRA_STEPS = "extra_inference", "extra_steps"  # signals from shifts, in control steps
MAX_LOGGED = 10_000  # chunks of an episode

Recorded = Mapping[tuple[str, int], Sequence[float]]
"""Inference times in seconds, by condition and episode seed."""


def _put(state: State, rows: np.ndarray, **values: Any) -> None:
    for key, value in values.items():
        state[key] = state[key].copy()
        state[key][rows] = value


class ChunkedPolicy(Policy):
    """With no action left to run, it holds the arm until a chunk comes.

    A chunk's first action is meant for the state that it was planned from. So when one comes, it loses as many
    actions as the arm has run since: none after a hold.
    """

    def __init__(self, name: str, conventions: Conventions, planner: Planner, recorded: Recorded | None) -> None:
        self.name, self.conventions, self.planner, self._recorded = name, conventions, planner, recorded
        self.card, self._realtime = conventions.card, False
        self._asked: Future[tuple[np.ndarray | None, float]] | None = None  # in real time, where the batch is one
        self._busy = threading.Lock()  # the last episode's request may still be running

    def start(self, seeds: Sequence[int], condition: str, realtime: bool) -> State:
        self._realtime, self._asked = realtime, None
        state = self._fresh(seeds)
        if self._recorded is not None and not realtime:
            scripts = [self._recorded.get((condition, seed), ()) for seed in seeds]
            longest = max(map(len, scripts)) + 1
            state["script"] = np.array([[*own, *[-1.0] * (longest - len(own))] for own in scripts])
        return state

    def _fresh(self, seeds: Sequence[int]) -> State:
        zeros, joints = np.zeros(len(seeds), dtype=int), np.zeros((len(seeds), 7))
        chunk = np.zeros((len(seeds), 1, self.card.action.width))
        return {
            "seed": np.array(seeds), "gripper": np.zeros((len(seeds), 1)), "log": np.full(len(seeds), ""),
            "chunk": chunk, "length": zeros, "cursor": zeros, "observed": joints,  # the one that is running
            "next": chunk, "next_length": zeros, "next_observed": joints, "asked_at": zeros, "due": zeros + 0.0,
            "waiting": zeros > 0, "chunks": zeros, "spent": zeros + 0.0, "steps": zeros, "held": zeros,
            "slot": np.arange(len(seeds)), EXTRA_INFERENCE: zeros, EXTRA_STEPS: zeros, "idle": zeros,
        }  # fmt: skip

    def plans_next(self, state: State, now: np.ndarray) -> np.ndarray:
        """For which episodes the step at `now` may start a plan, given the state that the last step left."""
        if not state:
            return np.ones(len(now), dtype=bool)
        arrives = state["waiting"] & (state["due"] <= now + 1e-9)
        cursor = np.where(arrives, state["cursor"] - state["asked_at"], state["cursor"])
        length = np.where(arrives, np.asarray(state["next_length"]), np.asarray(state["length"]))
        passed = cursor + np.where(arrives, 0, state["idle"])  # `idle` counts the steps past the chunk's end
        wanted = np.minimum(self.card.chunks.steps, length) + state[EXTRA_STEPS] * (length > 0)
        return (arrives | ~state["waiting"]) & (passed >= wanted)

    def _request(self, signals: Signals, state: State, rows: np.ndarray) -> Request:
        counts = zip(state["seed"][rows].tolist(), state["chunks"][rows].tolist(), strict=True)
        seeds = [int(generator(seed, f"chunk {count}").integers(2**63)) for seed, count in counts]
        request = self.conventions.request({name: signals[name][rows] for name in self.conventions.reads}, seeds)
        return request._replace(slots=state["slot"][rows].tolist(), firsts=(state["chunks"][rows] == 0).tolist())

    def act(self, signals: Signals, state: State) -> Signals:
        joints, now, settings = signals["joint_position"], signals["time"], self.card.chunks
        state.update(state or self._fresh([0] * len(now)))
        state.update({name: signals[name] for name in (EXTRA_INFERENCE, EXTRA_STEPS) if name in signals})
        state["target"] = self.conventions.holding(state.get("target"), joints)
        self._collect(state, now)
        if len(rows := np.flatnonzero(self.plans_next(state, now))):
            self._ask(self._request(signals, state, rows), state, rows, now[rows])
            _put(state, rows, next_observed=joints[rows], asked_at=state["cursor"][rows], waiting=True)
            self._collect(state, now)
        runs = (state["cursor"] < state["length"]) & ~(state["waiting"] & (settings.mode == "sync"))
        if len(rows := np.flatnonzero(runs)):
            action, origins = state["chunk"][rows, state["cursor"][rows]], (joints, state["target"], state["observed"])
            target = self.conventions.target(action, *(origin[rows] for origin in origins))
            _put(state, rows, target=target, gripper=self.card.gripper.closure(action[:, -1:]))
        begun = state["length"] > 0
        state.update(cursor=state["cursor"] + runs, steps=state["steps"] + begun, held=state["held"] + (begun & ~runs))
        state["idle"] = state["idle"] + (begun & ~runs & ~state["waiting"])
        return self.conventions.command(state["target"], state["gripper"])

    def _ask(self, request: Request, state: State, rows: np.ndarray, now: np.ndarray) -> None:
        latency = self.card.chunks.latency
        if self._realtime:
            self._asked = Future()
            threading.Thread(target=self._work, args=(request, self._asked), daemon=True).start()
            _put(state, rows, due=np.inf)
            if self.card.chunks.steps == 1:  # or the arm would hold at every other step
                wait([self._asked], 0.5 / self.card.rate)
        elif latency == MEASURED or "script" in state:  # singly: a batch's time is not a robot's
            for index, row in enumerate(rows[:, None]):
                chunk, seconds = self._timed(request.row(index))
                if "script" in state and (seconds := state["script"][row, state["chunks"][row]].item()) < 0:
                    raise RunError(f"{self.card.chunks.replay} has no time for this chunk: it is of another scenario")
                self._receive(state, row, chunk, seconds, now[index] + seconds)
        else:
            self._receive(state, rows, self._timed(request)[0], float(latency), now + latency)

    def _timed(self, request: Request, again: bool = True) -> tuple[np.ndarray, float]:
        """A back end that gives up raises something other than `NoAnswer`."""
        began = time.perf_counter()
        while True:
            try:
                return self.checked(self.planner.plan(request), request), round(time.perf_counter() - began, 4)
            except NoAnswer:
                if not again:
                    raise

    def _work(self, request: Request, answer: Future[tuple[np.ndarray | None, float]]) -> None:
        began = time.perf_counter()
        try:
            with self._busy:
                answer.set_result((self._timed(request, again=False)[0], round(time.perf_counter() - began, 4)))
        except NoAnswer:  # the world has moved on, so the next request is of a new frame
            answer.set_result((None, 0.0))
        except Exception as error:
            answer.set_exception(error)

    def checked(self, chunk: Any, request: Request) -> np.ndarray:
        chunk, space = np.asarray(chunk, dtype=float), self.card.action
        if chunk.ndim != 3 or chunk.shape[::2] != (len(request.prompts), space.width) or not chunk.shape[1]:
            raise RunError(
                f"{self.name} returned a chunk of shape {chunk.shape[1:]}, and the card's `action` needs rows of "
                f"{space.width}: {space.width - 1} for the {space.space}, then the gripper"
            )
        if not np.isfinite(chunk).all():
            raise RunError(f"{self.name} returned NaN or infinity in a chunk")
        return chunk[:, :MAX_HORIZON]

    def _receive(self, state: State, rows: np.ndarray, chunk: np.ndarray, seconds: float, due: Any) -> None:
        if (longer := chunk.shape[1] - state["next"].shape[1]) > 0:
            state.update({key: np.pad(state[key], ((0, 0), (0, longer), (0, 0))) for key in ("chunk", "next")})
        padded = np.pad(chunk, ((0, 0), (0, max(-longer, 0)), (0, 0)))
        extra = state[EXTRA_INFERENCE][rows] / self.card.rate
        _put(state, rows, next=padded, next_length=chunk.shape[1], due=due + extra)
        _put(state, rows, chunks=state["chunks"][rows] + 1, spent=state["spent"][rows] + seconds + extra)
        if self._realtime or self.card.chunks.latency == MEASURED or "script" in state:
            logged = np.isin(np.arange(len(state["log"])), rows) & (state["chunks"] <= MAX_LOGGED)
            texts = zip(state["log"], logged, strict=True)
            state["log"] = np.array([f"{log} {1e3 * seconds:.1f}".strip() if own else log for log, own in texts])

    def _collect(self, state: State, now: np.ndarray) -> None:
        """Put in force the chunks that have come."""
        if self._asked and self._asked.done():
            (chunk, seconds), self._asked = self._asked.result(), None
            if chunk is None or seconds > self.card.chunks.max_age:
                state["waiting"] = np.zeros(1, dtype=bool)
            else:
                self._receive(state, np.arange(1), chunk, seconds, now)
        if len(rows := np.flatnonzero(state["waiting"] & (state["due"] <= now + 1e-9))):
            come = {"chunk": "next", "length": "next_length", "observed": "next_observed"}
            _put(state, rows, **{key: state[source][rows] for key, source in come.items()})
            _put(state, rows, cursor=(state["cursor"] - state["asked_at"])[rows], waiting=False, idle=0)

    def readings(self, state: State) -> dict[str, np.ndarray]:
        """`held` is the share of the steps since the first chunk came that had no action; 1 if none ever came."""
        held = np.where(state["steps"] > 0, state["held"] / np.maximum(state["steps"], 1), 1.0)
        each = state["spent"] / np.maximum(state["chunks"], 1)
        return dict(zip((*REPORTS, LOG), (state["chunks"] + 0.0, held, each, state["log"]), strict=True))
