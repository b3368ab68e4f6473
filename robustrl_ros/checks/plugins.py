"""`robustrl check --plugin`: run what a module defines, and say which of the harness's rules it breaks."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from robustrl_ros.attacks.base import ATTACKS, Attack
from robustrl_ros.checks.plugin_probes import GuardedPolicy, Probe, broken_rule, guard_stage, same, trace
from robustrl_ros.core.errors import InputError, RunError, blaming
from robustrl_ros.core.plugins import import_user_module
from robustrl_ros.core.seeds import generator
from robustrl_ros.defenses.base import DEFENSES, Defense
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.metrics.base import METRICS, Columns, LazyColumns, Metric, Outcome
from robustrl_ros.policies.base import Policy
from robustrl_ros.robots.robot_file import bundled_robots
from robustrl_ros.shifts.base import SHIFTS, Shift
from robustrl_ros.tasks.base import TASKS

_SMALL = ("gym:CartPole-v1", "gym:Pendulum-v1")  # the first ends its episodes at different steps
_LARGER = ("gym:Hopper-v5", "gym:LunarLander-v3", "gym:LunarLanderContinuous-v3")
_BASES = {Defense: "register_defense", Attack: "register_attack", Metric: "register_metric", Shift: "register_shift"}


def check_plugin(module: str, task: str | None = None) -> list[str]:
    """The problems with the policies, attacks, defenses, metrics and shifts of `module`, on `task` or on our own."""
    members = list(vars(import_user_module(module)).values())

    def its(thing: Any) -> bool:
        kind = thing if inspect.isclass(thing) else type(thing)
        return f"{kind.__module__}.".startswith(f"{module}.")

    walks = [f"{robot.name}/walk" for robot in bundled_robots() if robot.floating]
    reaches = [f"{robot.name}/reach" for robot in bundled_robots() if "reach" in robot.scenes]
    tasks = [task] if task else [*_SMALL, *walks[:1]]
    registries: list[Any] = [DEFENSES, ATTACKS, METRICS, *SHIFTS.values()]
    found: dict[str, Iterator[str]] = {}
    found |= {f"defense {n}": _stage(tasks, defenses=[n]) for n, kind in DEFENSES.items() if its(kind)}
    found |= {f"metric {n}": _metric(kind, task) for n, kind in METRICS.items() if its(kind)}
    for name, attack in ATTACKS.items():
        for channel in attack.channels[:1] if its(attack) else ():
            spec = {"channel": channel, "mode": "adversarial", "attack": name, "severity": 0.1}
            found[f"attack {name}"] = _shift(tasks, spec, 0.0)
    for channel, mode, shift in ((c, mode, kind) for c in SHIFTS for mode, kind in SHIFTS[c].items() if its(kind)):
        spec = {"channel": channel, "mode": mode, "param": shift.test_param, "severity": shift.test_severity}
        found[f"{channel} shift {mode}"] = _shift(
            tasks, spec, [shift.neutral] * 2 if shift.needs_range else shift.neutral
        )
    classes = [kind for kind in dict.fromkeys(filter(inspect.isclass, members)) if its(kind)]
    leaves = [kind for kind in classes if not any(kind in other.__mro__[1:] for other in classes)]
    objects = [member for member in members if isinstance(member, Policy) and its(member)]
    for policy in (*objects, *(k for k in leaves if issubclass(k, Policy) and k not in map(type, objects))):
        name = getattr(policy, "__name__", type(policy).__name__)
        found[f"policy {name}"] = _policy([task] if task else [*_SMALL, *walks, *_LARGER, *reaches], policy)
    for kind in leaves:
        for base, decorator in _BASES.items():
            if issubclass(kind, base) and not any(kind in registry.values() for registry in registries):
                found[kind.__name__] = iter([f"it has no name to be asked for by; decorate it with {decorator}"])
    if not found:
        return [f"{module} defines no Policy, Attack, Defense, Metric or Shift, so nothing was checked"]
    return [f"{title}: {problem}" for title, problems in found.items() for problem in problems]


def _runner(task: str, policy: Any = None, **keys: Any) -> Runner:
    length = {"max_steps": 30} if task.startswith("gym:") else {"duration": 0.3}
    runner = Runner.load(Scenario.build({"task": task, "task_options": length, "policy": policy or Probe(), **keys}))
    for slot in (*runner.plan.shifts, *runner.plan.defenses):
        guard_stage(slot.stage)
    runner.policy = GuardedPolicy(runner.policy)
    return runner


def _stage(tasks: Sequence[str], more: Callable[[str], str | None] = lambda task: None, **keys: Any) -> Iterator[str]:
    """Its first problem, on any of the tasks that it accepts."""
    refusals = []
    for task in tasks:
        try:
            with blaming("it"):
                problem = broken_rule(lambda task=task: _runner(task, **keys)) or more(task)  # type: ignore[misc]
        except InputError as error:
            refusals.append(f"{task} ({error})")
            continue
        except RunError as error:
            problem = str(error)
        if problem:
            yield f"on {task}, {problem}"
            return
    if len(refusals) == len(tasks):
        yield f"not checked, since with its default options it runs on none of {'; '.join(refusals)}. Try --task"


def _shift(tasks: Sequence[str], spec: dict[str, Any], neutral: Any) -> Iterator[str]:
    changed = []

    def more(task: str) -> str | None:
        runner = _runner(task, shifts=[spec])
        nominal = trace(runner, shifted=False)
        changed.append(not same(nominal, trace(runner)))
        if not same(nominal, trace(_runner(task, shifts=[spec | {"severity": neutral}]))):
            return f"its neutral severity, {neutral}, does not give the nominal trajectory exactly"
        return None

    problems = list(_stage(tasks, more, shifts=[spec]))
    yield from problems
    if not problems and not any(changed):
        yield f"a severity of {spec['severity']} changes nothing"


def _policy(tasks: Sequence[str], policy: Any) -> Iterator[str]:
    """On the first task that it fits. What goes wrong at the first step is taken to be a misfit."""
    misfits = []
    for task in tasks:
        try:
            runner = _runner(task, policy)
            runner.policy = runner.plan.source.load(runner.plan.interface)
            next(iter(runner.rollout(NOMINAL, [0])))
        except (InputError, RunError) as error:
            misfits.append(f"{task} ({error})")
            continue
        yield from _stage([task], policy=policy)
        return
    yield f"not checked, since it runs on none of {'; '.join(misfits)}. Try --task"


def _metric(kind: type[Metric], task: str | None) -> Iterator[str]:
    """On made-up episodes, with the columns of `task`, or else of every registered task."""
    random = generator(0, "metric")
    scored = _runner(task).plan.metrics if task else [name for each in TASKS.values() for name in each.metrics]

    def columns(mean: float, spread: float) -> Columns:
        values: dict[str, np.ndarray] = {name: 1 + random.random(12) for name in scored}
        values["return"] = mean + spread * random.standard_normal(12)
        values |= {name: (random.random(12) < spread / 20) * 1.0 for name in ("success", "terminated", "cost")}
        values |= {"steps": np.full(12, 100.0), "episode": np.arange(12.0), "seed": np.zeros(12)}
        return LazyColumns(values, values.__getitem__)

    for what, mean, spread in (("ordinary returns", 100, 10), ("returns that are all zero", 0, 0)):
        clean = columns(mean, spread)
        attacked = columns(mean / 2, spread)
        outcome = Outcome(attacked, clean, columns(-mean, spread), {0.0: clean, 0.1: attacked})
        try:
            with blaming("it"), np.errstate(all="ignore"):
                if kind().estimate(outcome) != kind().estimate(outcome):
                    raise RunError("it gives two answers for the same episodes")
        except RunError as error:
            yield f"on {what}, {error}"
            return
