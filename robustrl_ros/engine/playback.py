"""A failed episode and its twin, run again by themselves: their poses and traces, for the page to play."""

from __future__ import annotations

import base64
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.diagnosis.diagnoser import failed
from robustrl_ros.diagnosis.evidence import Evidence, parting
from robustrl_ros.diagnosis.traces import Trace
from robustrl_ros.engine.loop import Row
from robustrl_ros.engine.plan import NOMINAL, Condition
from robustrl_ros.engine.runner import Runner
from robustrl_ros.simulators.outlines import Poser, outlines

FRAME_RATE, MOST_POSES = 25, 12_000  # of the pictures; of bodies in all of them
LINES = 3  # in a chart, at most

Json = dict[str, Any]


@dataclass
class _Take:
    row: Row
    trace: Trace
    poses: np.ndarray | None  # (steps, bodies, 7)
    touches: np.ndarray | None  # (steps, bodies)
    model: Any
    shapes: list[Json]


def _run(runner: Runner, condition: Condition, seed: int, steps: int | None = None) -> _Take:
    """With `steps`, only so many, and its row is then empty if it has not ended."""
    runner.plant.shown = 0
    rollout = runner.rollout(condition, [seed])
    traces, simulation = rollout.keep_traces(), runner.plant.mujoco()
    poser, looks = simulation and Poser(*simulation), deque[Any](maxlen=traces.length)
    shapes = outlines(simulation[0]) if simulation else []
    for step in rollout:
        looks.append(poser and poser.look())
        if step.index == steps:
            break
    else:
        looks.append(poser and poser.look())
    poses, touches = map(np.array, zip(*looks, strict=True)) if poser else (None, None)
    return _Take(rollout.rows.get(0, {}), traces.trace(0), poses, touches, simulation and simulation[0], shapes)


def _chart(title: str, names: list[str], own: np.ndarray, twin: np.ndarray) -> Json:
    def typed(x: np.ndarray) -> list[float | None]:
        return [None if value != value else float(f"{value:.4g}") for value in x.tolist()]

    lines = [{"name": name, "own": typed(own[:, at]), "twin": typed(twin[:, at])} for at, name in enumerate(names)]
    return {"title": title, "lines": lines}


def _charts(runner: Runner, own: _Take, twin: _Take, evidence: Evidence) -> list[Json]:
    interface, robot, (ours, theirs) = runner.plan.interface, runner.plan.robot, (own.trace.true, twin.trace.true)
    charts, shared = [], min(len(own.trace), len(twin.trace))

    def chart(title: str, labels: list[str], x: np.ndarray, usual: np.ndarray, named: tuple[str, ...] = ()) -> None:
        """Of the named elements, or else of those that differ most."""
        apart = np.nan_to_num(np.abs(x[:shared] - usual[:shared])).mean(axis=0)
        picked = [labels.index(name) for name in named if name in labels] or np.argsort(-apart).tolist()
        names = [labels[at].removesuffix("_joint").removesuffix("_link") for at in picked[:LINES]]
        charts.append(_chart(title, names, x[:, picked[:LINES]], usual[:, picked[:LINES]]))

    if robot and "joint_effort" in ours:
        chart("Torque (N·m)", list(robot.joints), ours["joint_effort"], theirs["joint_effort"], evidence.joints)
    if own.touches is not None and twin.touches is not None:
        names = [own.model.body(body).name or f"body {body}" for body in range(own.model.nbody)]
        moving = np.flatnonzero(
            own.model.body_dofnum[own.model.body_weldid] * (own.touches.any(axis=0) | twin.touches.any(axis=0))
        )
        if len(moving):
            feet = tuple(robot.feet) if robot else ()
            chart(
                "Contact force (N)", [names[at] for at in moving], own.touches[:, moving], twin.touches[:, moving], feet
            )
    read = [name for name in interface.sensed if name in runner.plan.reads and name in ours]
    if name := evidence.signal or next(iter(read), ""):
        signal, seen = interface.observations[name], own.trace.seen.get(name, ours[name])
        labels = list(signal.labels) or [f"element {at}" for at in range(signal.size)]
        unit = f" ({signal.unit})" * bool(signal.unit and signal.kind != "orientation")
        chart(f"Input: {name.replace('_', ' ')}{unit}", labels, seen, theirs[name], evidence.joints)
    if robot and robot.floating:
        tilts = (np.degrees(rotations.tilt(each["orientation"]))[:, None] for each in (ours, theirs))
        charts.append(_chart("Tilt (deg)", ["base"], *tilts))
    else:
        charts.append(_chart("Reward", ["each step"], ours["reward"], theirs["reward"]))
    return charts


def _view(runner: Runner, take: _Take) -> Json:
    """What to look at: the robot's root body where that moves, and else all that does."""
    model, robot = take.model, runner.plan.robot
    assert take.poses is not None
    moving = np.flatnonzero(model.body_dofnum[model.body_weldid])
    places = take.poses[0, moving, :3] if len(moving) else np.zeros((1, 3))
    if robot and not robot.floating:
        places = np.concatenate([take.poses[:, moving, :3].reshape(-1, 3), np.zeros((1, 3))])
    low, high = np.minimum(places.min(axis=0), [np.inf, np.inf, 0]), places.max(axis=0)
    follows = int(moving[0]) if len(moving) and (not robot or robot.floating) else None
    span = max(1.7 * (high[2] - low[2]), (1.15 if follows is None else 2.6) * np.hypot(*(high - low)[:2]), 0.3)
    return {
        "centre": ((low + high) / 2 + [0, 0, 0.07 * span]).round(3).tolist(),
        "span": round(span, 3),
        "follows": follows,
    }


def record_playback(runner: Runner, condition: Condition, seed: int) -> Json | None:
    """None if the episode does not fail by itself: at the very limit, its batch's last bit can decide that."""
    own = _run(runner, condition, seed)
    if not failed(own.row):
        return None
    twin = _run(runner, NOMINAL, seed, own.row["steps"])
    if twin.trace.first != own.trace.first:  # it ended much sooner
        twin = own
    has_twin = condition != NOMINAL and twin is not own
    usable = twin.trace if has_twin and not (twin.row and failed(twin.row)) else None
    evidence = runner.diagnoser.evidence(own.row, own.trace, usable)
    parted = parting(own.trace, usable) if usable else None
    played: Json = {
        "start": own.trace.time(0), "dt": own.trace.dt, "steps": len(own.trace), "has_twin": has_twin,
        "parted": None if parted is None else round(own.trace.time(parted), 3),
        "charts": _charts(runner, own, twin, evidence),
    }  # fmt: skip
    if own.poses is None or twin.poses is None:
        return played
    every = max(round(1 / FRAME_RATE / own.trace.dt), -(-own.poses[..., 0].size // MOST_POSES), 1)
    for key, take in (("own", own), ("twin", twin)):
        assert take.poses is not None
        poses = np.concatenate([take.poses[:-1:every], take.poses[-1:]]).astype("<f4")
        played[key] = {"shapes": take.shapes, "poses": base64.b64encode(poses.tobytes()).decode()}
    return played | {"every": every, "bodies": own.poses.shape[1], "view": _view(runner, twin)}
