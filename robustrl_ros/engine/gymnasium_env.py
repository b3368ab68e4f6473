"""Any task, under any shifts, as a Gymnasium environment. It runs the same stages as the nodes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.resources import gymnasium_names
from robustrl_ros.core.seeds import episode_seed
from robustrl_ros.engine.agent import Agent
from robustrl_ros.engine.loop import Loop
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.plants.gym import space_signals
from robustrl_ros.plants.gym.plant import GymPlant
from robustrl_ros.plants.gym.task import task_of
from robustrl_ros.plants.loading import names_a_robot_task
from robustrl_ros.robots.robot_file import locate_robot
from robustrl_ros.shifts.spec import ShiftSpec


class ShiftedEnv(gymnasium.Env[Any, Any]):
    """`reset(seed=s)` starts the episode whose seed is `s`; without one, the next of the seed that was last given.

    The reward and `info["cost"]` are what a learner sees, and `true_reward` and `true_cost` are unshifted. At an
    episode's end, `info` also has its `scores` and `doses`. A robot's observation is its signals end to end, in the
    order of `interface.observations`, and its action is an offset from the default pose.
    """

    def __init__(self, runner: Runner, seed: int | None, render_mode: str | None) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode is None or 'rgb_array', not {render_mode!r}")
        plan = runner.plan
        self.runner, self.interface, self.render_mode = runner, plan.interface, render_mode
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / self.interface.dt)}
        self.shifts = [shift.stage.spec for shift in plan.shifts]
        self.left_out = plan.left_out
        self._gym = runner.plant if isinstance(runner.plant, GymPlant) else None
        if self._gym:
            self.observation_space, self.action_space = self._gym.observation_space, self._gym.action_space
        else:
            width = sum(signal.size for signal in self.interface.observations.values() if signal.continuous)
            self.observation_space = spaces.Box(-np.inf, np.inf, (width,), np.float32)
            self.action_space = spaces.Box(-1.0, 1.0, (sum(s.size for s in self.interface.driven.values()),))
        self._seed, self._episode = seed, 0
        self._loop: Loop | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._seed, self._episode = seed, 0
        elif self._seed is None:
            self._seed = int(self.np_random.integers(2**31))
        seeds = [episode_seed(self._seed, self._episode) if seed is None else seed]
        self._episode += 1
        runner, plan = self.runner, self.runner.plan
        if self._gym:
            self._gym.reset_options = options
        self._loop = runner.loop(plan.shifted, seeds)
        # An attacker needs its victim's memory, so a copy of the policy reads all that the real one does.
        watched = plan.scenario.policy is not None and any(shift.stage.watches_victim for shift in plan.shifts)
        self._shadow = Agent(plan, runner.policy, plan.shifted, seeds) if watched else None
        return self._observe(self._loop)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if (loop := self._loop) is None:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        if self._gym:
            actions = space_signals.stack([action], self.action_space, "action")
        else:
            actions = self.interface.from_flat_action(np.clip(np.asarray(action, dtype=float), -1, 1).reshape(1, -1))
        loop.step(
            actions, {"policy": self._shadow.state, "seen": dict(loop.observation.signals)} if self._shadow else None
        )
        signals, (observation, info) = loop.frame.signals, self._observe(loop)
        reward, cost = (float(signals.get(f"learner_{name}", signals[name])[0]) for name in ("reward", "cost"))
        info |= {"cost": cost, "true_reward": float(signals["reward"][0]), "true_cost": float(signals["cost"][0])}
        for scores in loop.scores().values():
            info["scores"] = scores
            if scores["success"] is not None:
                info["is_success"] = bool(scores["success"])
            info["doses"] = {column.removeprefix("dose_"): float(x[0]) for column, x in loop.readings().items()}
        return observation, reward, bool(signals["terminated"][0]), bool(signals["truncated"][0]), info

    def _observe(self, loop: Loop) -> tuple[Any, dict[str, Any]]:
        seen = loop.observe({"policy": self._shadow.state} if self._shadow else None)
        if self._shadow:
            self._shadow.act(seen, loop.plant.step, loop.plant.now)
        if self._gym:
            observation = space_signals.unstack(seen.signals, 0, self.observation_space, "observation")
            return observation, dict(self._gym.infos[0])
        return self.interface.flat_observation(seen.signals)[0].astype(np.float32), {}

    def render(self) -> Any:
        return self.runner.plant.render() if self.render_mode else None

    def close(self) -> None:
        self.runner.plant.close()


def make_shifted_env(
    env: str | gymnasium.Env[Any, Any],
    specs: Sequence[ShiftSpec | dict[str, Any]] = (),
    seed: int | None = None,
    *,
    policy: Any = None,
    render_mode: str | None = None,
    **task_options: Any,
) -> ShiftedEnv:
    """`env` under some shifts.

    :param env: A Gymnasium id, one of our tasks, or an environment that is already made.
    :param specs: The shifts, in order.
    :param seed: Of the episodes that `reset` starts where it is given none.
    :param policy: What attacks aim at, and what makes the clean episodes that `relative` noise is measured on.
    :param render_mode: None or `rgb_array`.
    :param task_options: As in a scenario; `robot` among them names the robot.
    """
    return _build(env, seed, policy, render_mode, task_options, shifts=list(specs))


def scenario(
    level: str,
    env: str | gymnasium.Env[Any, Any],
    schedule: str | dict[str, Any] | None = None,
    seed: int | None = None,
    *,
    policy: Any = None,
    render_mode: str | None = None,
    **task_options: Any,
) -> ShiftedEnv:
    """`env` under a level's shifts. The arguments that are not listed are as for `make_shifted_env`.

    :param level: `L1`, `L2` or `L3`.
    :param schedule: Is put on each of the level's shifts that can change during an episode.
    """
    return _build(env, seed, policy, render_mode, task_options, level=level, level_schedule=schedule)


def _build(
    env: Any, seed: int | None, policy: Any, render_mode: str | None, options: dict[str, Any], **keys: Any
) -> ShiftedEnv:
    if isinstance(env, str):
        name = gymnasium_names()["robustrllib"].get(env.lower(), env)
        name = name if names_a_robot_task(name) or name.startswith("gym:") else f"gym:{name}"
    elif options:
        raise InputError(f"an environment that is already made takes no {', '.join(options)}")
    else:
        name = f"gym:{env.spec.id if env.spec else type(env.unwrapped).__name__}"
        render_mode = render_mode or (env.render_mode if env.render_mode == "rgb_array" else None)
    robot = options.pop("robot", None)
    stated = Scenario.build(
        {
            "task": name,
            "robot": robot and locate_robot(str(robot), Path.cwd()),
            "task_options": options,
            "policy": "",
            **keys,
        }
    )
    stated.policy = policy
    return ShiftedEnv(Runner.load(stated, task=None if isinstance(env, str) else task_of(env)), seed, render_mode)
