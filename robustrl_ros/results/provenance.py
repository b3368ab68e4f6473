"""All that made a result: the hashes of its files, and its settings in a form that does not depend on spelling."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from robustrl_ros.attacks.shift import Adversarial
from robustrl_ros.core import plugins
from robustrl_ros.core.errors import InputError, choose
from robustrl_ros.core.files import digest
from robustrl_ros.core.options import Options
from robustrl_ros.core.sources import installed_as, source_files
from robustrl_ros.core.stage import Slot
from robustrl_ros.core.stored import reading_stored
from robustrl_ros.core.units import SECOND, SI_UNITS, parse, spans
from robustrl_ros.defenses.base import DEFENSES, DefenseSpec
from robustrl_ros.engine.plan import Plan
from robustrl_ros.metrics.record import Json
from robustrl_ros.policies.callables import is_callable_name
from robustrl_ros.policies.node import UNREPEATABLE
from robustrl_ros.results.manifest import Hashes, Manifest
from robustrl_ros.robots.model_files import model_files
from robustrl_ros.shifts.base import Shift
from robustrl_ros.shifts.latency import Fixed
from robustrl_ros.shifts.named_files import named_files
from robustrl_ros.shifts.signal import picked_joints
from robustrl_ros.tasks.base import Scoring, Task

_NAMES = ("signals", "attack")  # the options that are matched in any letter case


def files_of(plan: Plan) -> dict[str, list[Path]]:
    task, scenario = plan.task, plan.scenario
    models = [*task.files(), *plan.plant_files, *_named_files(task.model_dump())]
    if robot := plan.robot:  # an arm's controller has a model of its own
        models += [*robot.files, robot.model] if robot.tool and robot.model and plan.simulated else robot.files
    registering = scenario.task.split(":")[1:-1]  # gym:MODULE:ID
    code = [type(task).__module__, *map(str.strip, registering)]
    return {
        "policy": [*plan.source.files(), *_policy_source(plan)],
        "model": [*(file for model in models for file in model_files(model)), *source_files(code)],
        "plugins": source_files([*scenario.plugins, *plugins.load_installed()]),
    }


def _policy_source(plan: Plan) -> list[Path]:
    if plan.node:
        return []
    if is_callable_name(plan.source.name):  # imported first, since it may add to the import path
        return source_files([plugins.import_user_module(plan.source.name.partition(":")[0]).__name__])
    passed = getattr(plan.scenario.policy, "__module__", None)  # of an object that was given to the Python API
    return source_files([passed], installed_too=False) if passed else []


def _named_files(option: Any) -> Iterator[Path]:
    """The files that a task's options name, such as those passed to an environment of the user's."""
    if isinstance(option, dict | list | tuple):
        for part in option.values() if isinstance(option, dict) else option:
            yield from _named_files(part)
    elif isinstance(option, str | Path) and Path(option).suffix and os.path.isfile(option):  # noqa: PTH113 - any text
        yield Path(option)


def hashes(plan: Plan) -> Hashes:
    return {part: fingerprint(files) for part, files in files_of(plan).items()}


def fingerprint(files: Iterable[Path]) -> dict[str, str]:
    """Files of one name are told apart by their folders. An installed package's modules share one hash."""
    by_name, packages = defaultdict[str, list[Path]](list), defaultdict[str, list[str]](list)
    for file in dict.fromkeys(Path(os.path.normpath(file.absolute())) for file in files):
        package = installed_as(file)
        if package and package != file.name and file.suffix == ".py":
            packages[package].append(_digest(file))
        else:
            by_name[file.name].append(file)
    found = {f"{name}/": hashlib.sha256("".join(sorted(own)).encode()).hexdigest() for name, own in packages.items()}
    for alike in by_name.values():
        shared = os.path.commonpath([file.parent for file in alike])
        found |= {file.relative_to(shared).as_posix(): _digest(file) for file in alike}
    return found


def _digest(file: Path) -> str:
    if not (sha256 := digest(file.resolve())):
        raise InputError(f"there is no file {file}")
    return sha256


def changed_files(stored: Mapping[str, Mapping[str, str]], plan: Plan) -> dict[str, list[str]]:
    """For each part, the files that are no longer as they were stored. Results of format 1 name fewer files."""
    now, stored = hashes(plan), {**stored, "model": model_as_of_now(stored["model"], plan.task)}
    changed = {
        part: [
            name
            for name, sha256 in own.items()
            if not any(sha256 == same and f"/{key}".endswith(f"/{name}") for key, same in now[part].items())
            and not (name == "__init__.py" and any(key.endswith("/") for key in now[part]))  # now one with its package
        ]
        for part, own in stored.items()
    }
    return {part: names for part, names in changed.items() if names}


def options_as_of_now(stored: Json, task: Scoring) -> Json:
    """Stored `task_options`, with the defaults of those that the task has gained since."""
    with contextlib.suppress(InputError), reading_stored():  # an option that it no longer takes stays a difference
        return type(task).build(stored).model_dump(mode="json", exclude_none=True)
    return stored


def model_as_of_now(stored: Mapping[str, str], task: Scoring) -> dict[str, str]:
    """Stored hashes of the model's files, with the robot file's in place of an earlier one that it `replaces`."""
    robot = task.robot if isinstance(task, Task) else None
    return {name: _digest(robot.file) if robot and x in robot.replaces else x for name, x in stored.items()}


def robot_key(plan: Plan) -> dict[str, str]:
    """The `robot` of a stored scenario, unless its task names it. It may have come from the policy's card."""
    implied = not plan.scenario.robot and any(mark in plan.scenario.task for mark in "/:")
    return {"robot": plan.robot.reference} if plan.robot and not implied else {}


def shift_as_value(slot: Slot) -> Json:
    """A bound shift as JSON, in SI units. Two shifts that do the same give the same, however they were typed."""
    shift = slot.stage
    assert isinstance(shift, Shift)
    spec, strength = shift.spec, shift.strength
    low, high, unit = strength.in_si
    options = _options(shift) | _seconds(shift.timed_options()) | shift.picked_parts()
    if isinstance(shift, Adversarial):
        options |= _attack_options(shift)
    if options.get("previous"):  # a policy counts by its content, wherever it lies
        options["previous"] = [_digest(file) for file in named_files(options)] or options["previous"]
    value: Json = {
        "channel": spec.channel,
        "mode": spec.mode,
        "param": spec.param and spec.param.strip().lower(),
        "severity": [rounded(low), rounded(high)],
        "unit": unit,
        "resample": "per_step" if strength.fresh_noise else "per_episode",
        "options": {name: x for name, x in options.items() if x is not None},
    }
    if isinstance(shift, Fixed) and shift.whole_steps and strength.unit == "steps":
        value["whole_steps"] = strength.low % 1 == strength.high % 1 == 0
    if strength.schedule and strength.times:
        schedule = strength.schedule
        value["schedule"] = {"name": schedule.name, "wander": schedule.wander or 0.0}
        value["schedule"] |= _seconds(schedule.settings(strength.times))
    return value


def _attack_options(shift: Adversarial) -> Json:
    """Trained attackers count by their content, wherever they lie."""
    options = {} if shift._attack is None else _options(shift._attack)
    if networks := named_files({"trained": shift.spec.options.get("trained")}):
        options["trained"] = [_digest(network) for network in networks]
    return options | {"joints": shift.joints and picked_joints(shift._targets)}


def defense_as_value(spec: DefenseSpec, period: int) -> Json:
    """The same for a defense. `period` is that of a control step, in nanoseconds."""
    name = choose("defense", spec.name, DEFENSES)
    defense = DEFENSES[name].build(spec.model_extra)
    stated = {key: parse(typed, "s", "steps") for key in spans(type(defense)) if (typed := getattr(defense, key))}
    times = {key: rounded(value if unit == "s" else value * period / SECOND) for key, (value, unit) in stated.items()}
    return {"name": name, "options": _options(defense) | times}


def _options(stage: Options) -> Json:
    options = stage.model_dump(mode="json", by_alias=True)
    for name in options.keys() & _NAMES:
        typed = options[name]
        options[name] = [each.lower() for each in typed] if isinstance(typed, list) else typed and typed.lower()
    return {name: rounded(x) for name, x in options.items()}


def _seconds(times: Mapping[str, int]) -> dict[str, float]:
    return {name: nanoseconds / SECOND for name, nanoseconds in times.items()}


def rounded(value: Any) -> Any:
    """A float without its last digits, in which `7 cm` and `0.07` may differ. Anything else as it is."""
    return float(f"{value:.12g}") + 0.0 if isinstance(value, float) else value


def as_value(typed: Any) -> Any:
    """Settings that nothing has read yet, with each quantity as a number in SI units."""
    if isinstance(typed, dict):
        return {key.lower(): as_value(part) for key, part in typed.items()}
    if isinstance(typed, list):
        return list(map(as_value, typed))
    with contextlib.suppress(InputError):
        return rounded(parse(typed, *SI_UNITS).value)
    return typed


def task_name(plan: Plan) -> str:
    """As we spell it."""
    if spec := getattr(plan.task, "_spec", None):
        return f"gym:{spec.id}"
    return plan.task.name if isinstance(plan.task, Task) else plan.scenario.task.lower()


def describe(plan: Plan, engine: str, batch: int, notes: Sequence[str] = ()) -> Manifest:
    """The manifest of a run that is about to start."""
    scenario, sha256 = plan.scenario, hashes(plan)
    resolved = scenario.model_dump(mode="json", exclude={"policy"}, exclude_none=True)
    resolved["policy"] = scenario.policy if isinstance(scenario.policy, str) else plan.source.name
    resolved["task_options"] = plan.task.model_dump(mode="json", exclude_none=True)
    resolved |= robot_key(plan)
    shifts = {
        shift.label: {
            "spec": shift.stage.spec.model_dump(mode="json", exclude_none=True),
            "value": shift_as_value(shift),
            "unit": shift.stage.strength.unit,
            "range": [shift.stage.strength.low, shift.stage.strength.high],
        }
        | ({"scales": scales} if (scales := shift.stage.signal_scales()) else {})
        for shift in plan.shifts
    }
    return Manifest.begin(
        "run",
        scenario.name,
        engine=engine,
        robot="emulated" if plan.node else "simulated",
        batch=batch,
        scenario=resolved,
        conditions=[condition.name for condition in plan.conditions],
        shifts=shifts,
        left_out=list(plan.left_out),
        notes=[*notes, *[UNREPEATABLE] * bool(plan.node)],
        severity_changes=[],
        assumptions=plan.assumptions(),
        metrics=plan.metrics,
        extremes=plan.extremes,
        require={metric: (t.comparison, t.value) for metric, t in plan.requirements.items()},
        readings=[column for slot in (*plan.shifts, *plan.defenses) for column in slot.columns]
        + ["overruns"] * (scenario.clock == "realtime" and not plan.real and not plan.node)
        + ["gate_clipped"] * bool(plan.gate)
        + list(plan.source.reports),
        logs=plan.logs,
        seeds=plan.seeds(range(scenario.episodes)),
        control_period=plan.interface.dt,
        physics_step=plan.interface.dt / plan.interface.substeps,
        task=task_name(plan),
        policy={"name": plan.source.name, "sha256": sha256["policy"]},
        model={"sha256": sha256["model"]},
        plugins={"sha256": sha256["plugins"]},
    )
