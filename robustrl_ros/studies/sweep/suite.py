"""A suite: policies, by shifts, by severities, by defenses, by seeds."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from robustrl_ros.core.documents import Document, parse_document, read_document
from robustrl_ros.core.errors import InputError, unknown
from robustrl_ros.core.options import Options, check_format, one_of, one_or_many
from robustrl_ros.core.resources import shipped
from robustrl_ros.core.seeds import MAX_EPISODES
from robustrl_ros.core.units import Seconds
from robustrl_ros.engine.rollout import DEFAULT_BATCH, MAX_BATCH
from robustrl_ros.engine.scenario import MAX_STAGES, override
from robustrl_ros.metrics.intervals import CONFIDENCE
from robustrl_ros.policies.callables import is_callable_name
from robustrl_ros.policies.node import is_node, node_policy
from robustrl_ros.shifts.named_files import locate_named_files
from robustrl_ros.studies.sweep.checkpoints import MAX_CHECKPOINTS, RULES
from robustrl_ros.studies.sweep.retention import Published

FORMAT = 1
MAX_POLICIES = 100
MAX_NAME = 200  # characters
_NAMELESS = ("card.yaml", "seed-*")  # their folder names the policy


def check_name(name: str) -> str:
    if not 0 < len(name.strip()) <= MAX_NAME or re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", name):
        raise InputError(f"a name is 1 to {MAX_NAME} printable characters, not {name[:80]!r}")
    return name


class PolicyEntry(Options):
    """A policy: one checkpoint, or one for each training seed."""

    checkpoints: Annotated[list[Any], one_or_many] = Field(min_length=1, max_length=MAX_CHECKPOINTS)
    task: str | None = None
    robot: str | None = None
    task_options: dict[str, Any] = Field({})
    policy_options: dict[str, Any] | None = None
    base: str | None = None  # the policy that its gain is paired against
    method: str | None = None  # policies of one method, on different tasks, share a score

    @model_validator(mode="before")
    @classmethod
    def _checkpoints_alone(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return {"checkpoints": data}
        command = {key: value for key, value in data.items() if str(key).lower() == "node"}
        if command and "checkpoints" in map(str.lower, data):
            raise InputError("a policy has `checkpoints` or a `node`, not both", "node")
        rest = {key: value for key, value in data.items() if key not in command}
        return rest | ({"checkpoints": node_policy(command)} if command else {})


class Tuning(Options):
    trials: int = Field(3, ge=1, le=100)  # settings tried, for each defense that has `tune`
    episodes: int = Field(8, ge=1, le=1000)


class Suite(Options):
    format: int = FORMAT
    description: str = ""
    plugins: Annotated[list[str], one_or_many] = Field([], max_length=MAX_STAGES)
    task: str | None = None  # by default, each policy's own
    robot: str | None = None  # a name, a robot file or a model. By default, the one that the task or the policy names
    task_options: dict[str, Any] = Field({})
    safety: dict[str, Any] = Field({})
    node_options: dict[str, Any] = Field({})  # the `policy_options` of each node that has none
    clock: Annotated[str, one_of("clock", "lockstep", "realtime")] | None = None  # of its nodes
    timeout: Seconds | None = Field(None, ge=1)
    policies: dict[str, PolicyEntry] = Field(min_length=1, max_length=MAX_POLICIES)
    checkpoint: Annotated[str, one_of("checkpoint rule", *RULES)] = RULES[0]
    shifts: Annotated[list[Any], one_or_many] = Field([], max_length=1000)
    defenses: Annotated[list[Any], one_or_many] = Field([], max_length=100)
    tuning: Tuning = Tuning(trials=3, episodes=8)
    seeds: Annotated[list[Annotated[int, Field(ge=0)]], one_or_many] = Field([0], min_length=1, max_length=1000)
    episodes: int = Field(20, ge=1, le=MAX_EPISODES)  # of each seed
    batch: int = Field(DEFAULT_BATCH, ge=1, le=MAX_BATCH)
    score_range: tuple[float, float] | None = None  # the returns that score 0 and 100
    target: float = Field(0.9, gt=0, lt=1)  # the success rate below which a policy is broken
    published: Published | None = None  # figures to set the retention of success beside
    require: dict[str, Any] = Field({})
    require_confidence: float = Field(CONFIDENCE, gt=0.5, lt=1)

    _document: Document = Document("")
    _folder: Path = Path()

    @field_validator("policies", mode="before")
    @classmethod
    def _named(cls, policies: Any) -> Any:
        """A list takes its names from the shortest ends of its paths that tell them apart."""
        if isinstance(policies, dict):
            return {check_name(str(name)): entry for name, entry in policies.items()}
        listed = policies if isinstance(policies, list) else [policies]
        if not all(isinstance(typed, str) for typed in listed):
            raise InputError("expected names or paths, or `name: path` pairs with no dashes before them")
        paths = [Path(typed).parent if Path(typed).name in _NAMELESS else Path(typed) for typed in listed]
        for depth in range(1, max((len(path.parts) for path in paths), default=0) + 2):
            names = [
                " ".join(typed.split())[:MAX_NAME] if is_node(typed) else "/".join(path.parts[-depth:]) or "policy"
                for typed, path in zip(listed, paths, strict=True)
            ]
            if len(set(names)) == len(names):
                return dict(zip(map(check_name, names), listed, strict=True))
        raise InputError("a policy is listed twice")

    @field_validator("score_range")
    @classmethod
    def _rising(cls, ends: tuple[float, float]) -> tuple[float, float]:
        if ends[0] >= ends[1]:
            raise InputError("expected [the return that scores 0, a higher one that scores 100]")
        return ends

    @property
    def document(self) -> Document:
        return self._document

    @property
    def folder(self) -> Path:
        return self._folder


def find_suite(typed: str) -> Path:
    path, named = Path(typed).expanduser(), shipped("suites")
    if path.is_file():
        return path
    if (name := typed.lower().removesuffix(".yaml")) in named:
        return named[name]
    raise InputError(f"there is no file {path}, and it is an {unknown('shipped suite', typed, named)}")


def from_here(typed: str) -> str:
    """A policy typed on the command line, whose path is relative to the working folder."""
    named = is_node(typed) or is_callable_name(typed) or typed.lower() in (*shipped("policies"), "expert")
    return typed if named else str(Path(typed).expanduser().absolute())


def _typed_checkpoints(data: Any, typed: Collection[tuple[Any, ...]], place: tuple[Any, ...] = ("policies",)) -> Any:
    """A suite's `policies`, with those checkpoints that lie in the `typed` places taken `from_here`."""
    if isinstance(data, str):
        return from_here(data) if any(place[: len(each)] == each for each in typed) else data
    if isinstance(data, list):
        return [_typed_checkpoints(each, typed, (*place, index)) for index, each in enumerate(data)]
    for key in data if isinstance(data, dict) else ():
        if len(place) == 1 or key.lower() == "checkpoints":
            data[key] = _typed_checkpoints(data[key], typed, (*place, key.lower()))
    return data


def load_suite(
    typed: str, overrides: Sequence[str] = (), policies: Sequence[str] = (), defenses: Sequence[str] = ()
) -> Suite:
    """`policies` take the place of its own, and `defenses`, each in YAML, are added to its own."""
    path = find_suite(typed)
    document = read_document(path)
    if path in shipped("suites").values():  # a built-in grid, which must also run on a policy that it was not made for
        entries = [{"axis": entry} if isinstance(entry, str) else entry for entry in document.data["shifts"]]
        document.data["shifts"] = [entry | {"optional": True} for entry in entries]
    for each in overrides:
        override(document, each)
    for place in document.overridden:  # an entry that the user has changed is theirs
        if path in shipped("suites").values() and place[0] == "shifts" and len(place) > 2 and place[2] != "optional":
            document.data["shifts"][place[1]].pop("optional", None)
    keys = {key.lower(): key for key in document.data}
    if "policies" in keys:
        document.data[keys["policies"]] = _typed_checkpoints(document.data[keys["policies"]], document.overridden)
    if policies:
        document.data[keys.get("policies", "policies")] = [from_here(policy) for policy in policies]
        document.overridden[("policies",)] = "--policy"
    if defenses:
        own = document.data.get(keys.get("defenses")) or []
        own = own if isinstance(own, list) else [own]
        document.overridden |= {("defenses", len(own) + index): "--defense" for index in range(len(defenses))}
        added = [parse_document(text, "--defense").data for text in defenses]
        document.data[keys.get("defenses", "defenses")] = [*own, *added]
    with document.placing():
        check_format(document.data, FORMAT, "suites")
        if "policy" in keys:
            raise InputError(
                "a suite lists `policies`. A scenario, which has one `policy`, is for `robustrl run`", "policy"
            )
        if "policies" not in map(str.lower, document.data):
            raise InputError("this suite names no policy; give yours with --policy PATH, or list some as `policies`")
        locate_named_files(document.data.get(keys.get("shifts")), path.resolve().parent)
        suite = Suite.build(document.data)
    suite._document, suite._folder = document, path.resolve().parent
    return suite
