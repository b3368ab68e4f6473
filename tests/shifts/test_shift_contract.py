"""What every registered shift owes, on each kind of plant where it applies."""

import functools

import numpy as np
import pytest
import sample_plugins  # noqa: F401 - its shift is held to the contract too
from conftest import SUPPORT
from motions import tracking
from runs import by_episode, g1, gym, runner_of, shift
from scenes import BLOCKS
from standing import standing

from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.runs.policy_views import SEEN_CHANNELS
from robustrl_ros.shifts.base import SHIFTS, NotApplicable
from robustrl_ros.shifts.chunk_timing import ChunkShift
from robustrl_ros.shifts.dynamics import PHYSICAL
from robustrl_ros.shifts.estimate import EstimateShift
from robustrl_ros.shifts.terrain import Terrain

PLANTS = {
    "g1": g1(duration=0.4),
    "franka": {"task": "franka/reach", "task_options": {"duration": 0.4}, "policy": "expert"},
    "drawer": {"task": "franka/drawer", "task_options": {"duration": 0.4}, "policy": "expert"},
    "mujoco": gym("Hopper-v5", "sample_plugins:sway", steps=24),
    "box2d": gym("LunarLanderContinuous-v3", "sample_plugins:land", steps=24),
    "discrete": gym("CartPole-v1", "sample_plugins:balance", steps=40),
    "scan": standing(duration=0.1, height_scan=True) | {"policy": "standing:feel"},  # for terrain and its scan alone
    "dict": gym("Cart-v0", "sample_plugins:steer", steps=24),
    "door": gym("AdroitHandDoor-v1", "gym_policies:grab", steps=10),
    "fetch": gym("FetchReachDense-v4", "gym_policies:reach", steps=6),
    "maze": gym("PointMaze_UMaze-v3", "gym_policies:roll", steps=20),
    "tracker": tracking(policy="sample_plugins:follow", options={"duration": 0.4}),
    "scene": BLOCKS,  # for the shifts of where objects start, alone
}
# What only these have. test_robustrllib_tasks has the rest of their shifts.
OWN = {
    "door": ("gear_ratio", "object"),
    "fetch": ("link_offset", "command_gain", "goal"),
    "maze": ("oppose_goal", "rotate"),
}
# test_vla_shifts holds the shifts of images, scenes and words to this contract, on a plant with cameras.
MODES = [(channel, mode) for channel, modes in SHIFTS.items() for mode in modes if channel not in SEEN_CHANNELS]
MODES = [each for each in MODES if not issubclass(SHIFTS[each[0]][each[1]], ChunkShift)]  # see test_vla_chunk_timing


def variants(channel, mode):
    """The mode at its declared test severity, with each `param` that takes a path of its own."""
    cls = SHIFTS[channel][mode]
    severity = list(cls.test_severity) if isinstance(cls.test_severity, tuple) else cls.test_severity
    if channel == "latency" and mode != "substep":
        return [shift(channel, mode, severity, param) for param in ("action_delay", "obs_delay", "reward_delay")]
    if issubclass(cls, Terrain):  # within sight of the scan, since there is no time to walk there
        return [shift(channel, mode, severity, start=0.5, must_cross=False)]
    if mode == "scan_dropout":  # on level ground, the nearest cell reads the same
        return [shift(channel, mode, severity, fill=0)]
    if mode == "handover":
        return [shift(channel, mode, severity, task_options={"duration": 1})]
    if mode == "push":
        return [shift(channel, mode, severity), shift(channel, mode, 0.3, "velocity")]
    if mode == "adversarial":
        return [shift(channel, mode, severity, attack="random")]
    if mode in ("scale", "process_noise", "move"):
        return [shift(channel, mode, severity, param) for param in cls.choices]
    return [shift(channel, mode, severity, cls.test_param)]


@functools.cache
def calibration(plant):
    return runner_of(PLANTS[plant]).clean_episodes()


def planned(plant, *shifts):
    return runner_of(PLANTS[plant] | {"shifts": list(shifts)}, calibration(plant))


@functools.cache
def nominal(plant):
    return planned(plant).episodes(NOMINAL, [1])[0]


@functools.cache
def applicable(plant, channel, mode):
    found = []
    if (plant == "scan") != (issubclass(SHIFTS[channel][mode], Terrain) or mode.startswith("scan_")):
        return found
    if plant == "tracker" and not issubclass(SHIFTS[channel][mode], EstimateShift):  # the G1 covers the others
        return found
    if plant == "scene" and channel != "semantic":
        return found
    for spec in variants(channel, mode):
        if plant in OWN and spec.get("param", mode) not in OWN[plant]:
            continue
        try:
            found.append((spec, planned(plant, spec)))
        except NotApplicable:
            continue
    return found


def at(runner, severities, seeds):
    """One batch, with a severity of the plan's one shift for each episode."""
    return runner.rollout(
        runner.plan.shifted,
        seeds,
        {shift.label: shift.stage.for_each_episode(severities) for shift in runner.plan.shifts},
    ).finish()


def felt(row):
    """Everything that a shift may change: the trajectory, or what a learner sees."""
    return row["trajectory_hash"], row.get("learner_return", row["return"]), row.get("learner_cost", row["cost"])


# These reach their parameter, which is out of play for the first 0.4 s: nothing has touched anything yet.
UNTOUCHED = {("franka", "friction"), ("drawer", "friction")}


@pytest.mark.parametrize(("channel", "mode"), MODES)
def test_every_shift_keeps_the_contract(channel, mode):
    cls = SHIFTS[channel][mode]
    cases = [(plant, *case) for plant in PLANTS for case in applicable(plant, channel, mode)]
    assert cases, "it applies to no plant at all"
    for plant, spec, runner in cases:
        where, shifted, stage = f"{spec} on {plant}", runner.plan.conditions[-1], runner.plan.shifts[0].stage
        first = runner.episodes(shifted, [1])[0]
        assert first[f"dose_{runner.plan.shifts[0].label}"] != 0, where
        if spec.get("param") == "reward_delay":  # the sum stays; test_shift_forms follows each step
            assert felt(first) == pytest.approx(felt(nominal(plant))), where
        elif (plant, spec.get("param")) not in UNTOUCHED:
            assert felt(first) != felt(nominal(plant)), where
        if stage.edge == "learner":
            assert (first["trajectory_hash"], first["return"]) == felt(nominal(plant))[:2], where

        runner.episodes(shifted, [2])
        assert runner.episodes(shifted, [1])[0] == first, f"{where} does not repeat after another episode"
        assert felt(runner.episodes(NOMINAL, [1])[0]) == felt(nominal(plant)), f"{where} outlives its episode"

        neutral = runner.plant.parameters[spec["param"]].nominal.item() if isinstance(cls.neutral, str) else cls.neutral
        neutral = [neutral] * 2 if cls.needs_range else neutral
        assert felt(at(runner, [neutral], [1])[0]) == felt(nominal(plant)), f"{where} is not neutral"


@pytest.mark.parametrize(("channel", "mode"), MODES)
def test_each_episode_of_a_batch_takes_a_severity_of_its_own(channel, mode):
    cls = SHIFTS[channel][mode]
    plant, spec, runner = next((plant, *case) for plant in PLANTS for case in applicable(plant, channel, mode))
    (bound,) = runner.plan.shifts
    neutral = runner.plant.parameters[spec["param"]].nominal.item() if isinstance(cls.neutral, str) else cls.neutral
    neutral = f"{neutral} {bound.stage.strength.unit}".removesuffix("factor").removesuffix("ratio").strip()
    none = [neutral] * 2 if cls.needs_range else neutral
    mixed = at(runner, [none, spec["severity"], none], [1, 1, 1])
    assert mixed[1] == at(runner, [spec["severity"]] * 3, [1, 1, 1])[1] != mixed[0]
    assert felt(mixed[0]) == felt(mixed[2]) == felt(runner.episodes(NOMINAL, [1, 1, 1])[0]), plant


def test_every_physical_parameter_is_on_some_plant():
    reached = {spec["param"] for plant in PLANTS for spec, _ in applicable(plant, "dynamics", "scale")}
    assert reached == set(PHYSICAL) - {"wind"}  # still air has nothing to scale; test_mistakes sets a wind


@pytest.mark.parametrize(
    "plant",
    [pytest.param(plant, marks=() if plant == "g1" else pytest.mark.slow) for plant in PLANTS if plant != "drawer"],
)  # one Franka task is enough
def test_both_engines_agree_on_every_shift(plant, robustrl, scenario_file, tmp_path):
    specs = [spec for channel, mode in MODES for spec, _ in applicable(plant, channel, mode)]
    if plant == "scan":  # one terrain at a time
        specs = [spec for spec in specs if "start" not in spec or spec["mode"] == "stairs_down"]
    path = scenario_file(
        **PLANTS[plant] | {"shifts": specs, "each_alone": True, "episodes": 1}, plugins="sample_plugins"
    )
    for engine, more in (("ros", ["--composed"]), ("inprocess", ["--batch", 1])):
        result = robustrl("run", path, "--engine", engine, "--out", engine, *more, PYTHONPATH=SUPPORT)
        assert result.returncode == 0, result.stderr
    in_ros = by_episode(tmp_path / "ros")
    assert len(in_ros) == len(specs) + 2
    assert in_ros == by_episode(tmp_path / "inprocess")


def test_an_episode_draws_the_same_in_any_batch():
    specs = [spec for channel, mode in MODES for spec, _ in applicable("mujoco", channel, mode)]
    runner = runner_of(gym("Hopper-v5", "sample_plugins:sway", *specs, steps=60), calibration("mujoco"))
    together = runner.episodes(runner.plan.conditions[-1], range(6))
    assert len({row["steps"] for row in together}) > 2  # some end early, and leave the batch
    for seed, row in enumerate(together):
        alone = runner.episodes(runner.plan.conditions[-1], [seed])[0]
        assert alone.pop("trajectory_hash") == row.pop("trajectory_hash")
        np.testing.assert_allclose(*(np.array(list(each.values()), dtype=float) for each in (alone, row)))
