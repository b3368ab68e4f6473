"""A scenario: one policy, on one task, under some shifts."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, model_validator

from robustrl_ros.core.documents import Document, WithBlanks, parse_document, read_document
from robustrl_ros.core.errors import InputError, unknown, within
from robustrl_ros.core.options import Options, check_format, one_of, one_or_many
from robustrl_ros.core.resources import shipped
from robustrl_ros.core.seeds import MAX_EPISODES
from robustrl_ros.core.units import Seconds
from robustrl_ros.defenses.base import DefenseSpec
from robustrl_ros.metrics.intervals import CONFIDENCE
from robustrl_ros.plants.loading import task_of_env
from robustrl_ros.policies.base import FILE_OPTIONS
from robustrl_ros.policies.callables import is_callable_name
from robustrl_ros.policies.exports.files import is_side_file
from robustrl_ros.policies.loading import describe_policy, is_an_export, locate_options, locate_policy
from robustrl_ros.policies.networks.loading import TORCHSCRIPT
from robustrl_ros.policies.node import PREFIX, is_node, locate_node, node_policy, typed_node
from robustrl_ros.robots.robot_file import load_robot, locate_robot
from robustrl_ros.shifts.named_files import locate_named_files
from robustrl_ros.shifts.schedules import Schedule
from robustrl_ros.shifts.spec import ShiftSpec

FORMAT = 1
MAX_STAGES = 200
EXPERT = "expert"  # as a policy: the task's own scripted one
LIBERO_TIMEOUT = 120.0  # s. Between episodes it may build another scene
LEVELS = ("L1", "L2", "L3")


class Scenario(Options):
    format: int = FORMAT
    description: str = ""
    plugins: Annotated[list[str], one_or_many] = Field([], max_length=MAX_STAGES)
    task: str
    robot: str | None = None  # a name, a robot file or a model, where `task` does not say
    task_options: dict[str, Any] = Field({})
    policy: Any
    policy_options: dict[str, Any] | None = None  # changes to the card of a VLA or of an export; a node's settings
    plant: Annotated[str, one_of("plant", "sim", "real")] = "sim"
    clock: Annotated[str, one_of("clock", "lockstep", "realtime")] = "lockstep"
    shifts: list[ShiftSpec] = Field([], max_length=MAX_STAGES)
    level: Annotated[str, one_of("level", *LEVELS)] | None = None  # its shifts follow those above
    level_schedule: Schedule | None = None
    each_alone: bool = False  # also run each shift by itself
    defenses: list[DefenseSpec] = Field([], max_length=MAX_STAGES)
    defense_cost: bool = False  # also run nominal without the defenses
    episodes: int = Field(20, ge=1, le=MAX_EPISODES)
    seed: int = Field(0, ge=0)
    require: dict[str, Any] = Field({})
    require_confidence: float = Field(CONFIDENCE, gt=0.5, lt=1)
    timeout: Seconds = Field(5.0, ge=1)  # how long a node may stay silent
    hardware: dict[str, Any] = Field({})
    safety: dict[str, Any] = Field({})
    proxy: dict[str, Any] | None = None  # what only `robustrl proxy` reads

    _document: Document = Document("")
    _folder: Path = Path()

    @model_validator(mode="after")
    def _real_time_where_nothing_waits(self) -> Scenario:
        if self.plant == "real" or (is_node(self.policy) and "clock" not in self.model_fields_set):
            self.clock = "realtime"
        return self

    @model_validator(mode="after")
    def _patient_with_libero(self) -> Scenario:
        if self.task.strip().lower().startswith("libero") and "timeout" not in self.model_fields_set:
            self.timeout = LIBERO_TIMEOUT
        return self

    @property
    def document(self) -> Document:
        """Where it was written, for placing errors."""
        return self._document

    @property
    def folder(self) -> Path:
        """What its paths are relative to."""
        return self._folder

    @property
    def name(self) -> str:
        return Path(self._document.name).stem or "scenario"


def locate_unless_expert(policy: str, folder: Path) -> str:
    return EXPERT if policy.lower() == EXPERT else policy if is_node(policy) else locate_policy(policy, folder)


def find_scenario(typed: str | Path) -> Path:
    path, named = Path(typed).expanduser(), shipped("scenarios")
    if path.is_file() or path.is_fifo():
        return path
    name = str(typed).lower().removesuffix(".yaml")
    if name in named:
        return named[name]
    if path.is_dir():
        return path
    if name in shipped("policies"):
        return shipped("policies")[name]
    raise InputError(f"there is no file {path}, and it is an {unknown('shipped scenario', typed, named)}")


def read_scenario(path: Path) -> Document:
    """The path of an export, a network or a card stands for a scenario with that policy and no shifts."""
    if not path.is_dir() and path.suffix.lower() not in (".onnx", *TORCHSCRIPT) and not is_side_file(path):
        document = read_document(path)
        if not {"observation", "action"} <= set(map(str.lower, document.data)):
            return document
    policy = path.name if path in shipped("policies").values() else str(path.resolve())
    return Document(str(path.resolve()), {"policy": policy})


def _infer_task(data: dict[str, Any], folder: Path) -> None:
    keys = {key.lower(): value for key, value in data.items()}
    typed, robot, stated = (keys.get(key) for key in ("policy", "robot", "policy_options"))
    if "task" in keys or not isinstance(typed, str) or typed.lower() == EXPERT:
        return
    if is_callable_name(typed) or is_node(typed):
        return
    with within("robot"):
        robot = load_robot(locate_robot(robot, folder)).reference if isinstance(robot, str) else None
    with within("policy"):
        options = None
        if is_an_export(policy := locate_policy(typed, folder)):
            locate_options(options := dict(stated) if isinstance(stated, dict) else {}, folder)
        env = getattr(source := describe_policy(policy, options, robot), "env", None)
        if task := source.task or (env and task_of_env(env)):
            data["task"] = task


def load_scenario(typed: str | Path | Document, overrides: Sequence[str] = ()) -> Scenario:
    """Read a scenario by path or name. An override is `KEY=VALUE`; a path in one is relative to the working folder."""
    path = Path(typed.name or "scenario") if isinstance(typed, Document) else find_scenario(typed)
    document = typed if isinstance(typed, Document) else read_scenario(path)
    for each in overrides:
        override(document, each)
    with document.placing():
        check_format(document.data, FORMAT, "scenarios")
        locate_named_files([x for key, x in document.data.items() if key.lower() == "shifts"], path.resolve().parent)
        with within("policy"):
            document.data.update({key: node_policy(x) for key, x in document.data.items() if key.lower() == "policy"})
        _infer_task(document.data, path.resolve().parent)
        scenario = Scenario.build(document.data)
        scenario._document, scenario._folder = document, path.resolve().parent
        with within("policy"):
            if not isinstance(scenario.policy, str):
                raise InputError(f"expected a name or a path, not {scenario.policy!r}")
            scenario.policy = locate_unless_expert(scenario.policy, scenario.folder)
        with within("robot"):
            scenario.robot = scenario.robot and locate_robot(scenario.robot, scenario.folder)
        if is_node(scenario.policy):
            scenario.policy_options = locate_node(scenario.policy, scenario.policy_options, scenario.folder)
        locate_options(scenario.policy_options or {}, scenario.folder)
    return scenario


def _entrust_typed_server(path: list[Any], value: Any) -> None:
    if isinstance(value, dict):
        for key, part in value.items():
            _entrust_typed_server([*path, key.lower()], part)
    elif path[-3:] == ["policy_options", "backend", "url"] and isinstance(value, str):
        from robustrl_ros.policies.vla.connection import entrust

        entrust(value)


def override(document: Document, typed: str) -> None:
    key, equals, text = (part.strip() for part in typed.partition("="))
    with Document(f"--set {key}").placing():
        if not equals or not key:
            raise InputError("expected KEY=VALUE, such as episodes=5 or shifts.0.severity=40ms")
        path: list[Any] = [int(part) if part.isdecimal() else part for part in re.findall(r"[^.\[\]]+", key.lower())]
        if not text:
            raise InputError("there is no value after `=`; for the key's default, write null")
        if path == ["policy"] and (text.startswith("{") or is_node(text)):
            stated = text if is_node(text) else node_policy(parse_document(text, "--set policy").data)
            value = typed_node(stated.removeprefix(PREFIX)) if is_node(stated) else stated
        elif path == ["policy", "node"]:
            path, value = ["policy"], typed_node(text)
        elif path == ["policy"]:
            value = locate_unless_expert(text, Path.cwd())
        elif path == ["hardware", "standing_policy"] and text.lower() != "null":
            value = locate_policy(text, Path.cwd())
        elif path == ["robot"] and text.lower() != "null":
            value = locate_robot(text, Path.cwd())
        elif len(path) == 2 and path[0] == "task_options" and path[1] in FILE_OPTIONS:
            value = str(Path(text).expanduser().resolve())
        else:
            as_typed = path[0] == "require" and len(path) > 1
            value = text if as_typed else parse_document(text, f"--set {key}", tuple(path)).data
        if "policy_options" in path:
            locate_options(located := {str(path[-1]): value}, Path.cwd())
            value = located[str(path[-1])]
            _entrust_typed_server(path, value)
        locate_named_files(located := {str(path[-1]): value} if "shifts" in path else {}, Path.cwd())
        value, parent = located.get(str(path[-1]), value), document.data
        for depth, part in enumerate(path):
            if isinstance(parent, dict):
                part = next((own for own in parent if own.lower() == part), str(part))
            elif not isinstance(parent, list) or not isinstance(part, int) or part >= len(parent):
                size = f"has {len(parent)} entries, numbered from 0" if isinstance(parent, list) else "has no parts"
                raise InputError(f"{'.'.join(map(str, path[:depth]))} {size}")
            if isinstance(parent, WithBlanks):
                parent.blank = tuple(own for own in parent.blank if own != part)
            if depth == len(path) - 1 or (isinstance(parent, dict) and parent.get(part) is None):
                parent[part] = value if depth == len(path) - 1 else {}
            parent = parent[part]
    document.overridden[tuple(path)] = "--set"
