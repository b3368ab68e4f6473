"""A program of the user's as the policy. It talks to a stand-in robot, and knows nothing of us."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Control, Interface
from robustrl_ros.core.options import Options, one_or_many
from robustrl_ros.core.state import State
from robustrl_ros.core.units import measured_in
from robustrl_ros.policies.base import Policy, PolicySource
from robustrl_ros.robots.hardware import Topic

PREFIX = "node: "  # of a policy's name, before the command
MAX_COMMAND = 4000  # characters
ONLY_IN = "a node runs in `run`, `check`, `margins`, `search`, `sweep` and `compare`"
UNREPEATABLE = "the policy is a program of its own, on a stand-in's topics, so its episodes do not repeat bit for bit"

_typed: set[str] = set()  # on the command line, so their paths are relative to the working folder
_entrusted: set[str] = set()
_trusted_folders: set[Path] = set()


def is_node(policy: object) -> bool:
    return isinstance(policy, str) and policy.startswith(PREFIX)


def node_policy(stated: Any) -> Any:
    """`{node: COMMAND}` as a policy's name. Any other policy stays as it is."""
    keys = {str(key).lower(): value for key, value in stated.items()} if isinstance(stated, dict) else {}
    if "node" not in keys:
        return stated
    command = keys.pop("node")
    if keys:
        raise InputError("a node's settings go under `policy_options`", next(iter(keys)))
    if not isinstance(command, str) or not 0 < len(command.strip()) <= MAX_COMMAND or "\0" in command:
        raise InputError(f"expected a command of 1 to {MAX_COMMAND:,} characters, not {str(command)[:80]!r}", "node")
    return PREFIX + command.strip()


def typed_node(command: str) -> str:
    """The policy for a command that the user typed, and so asked for."""
    policy: str = node_policy({"node": command})
    _typed.add(policy)
    return policy


def entrust(policy: str) -> None:
    """Let this process start it."""
    _entrusted.add(policy)


def trust_commands(folder: Path) -> None:
    """For --trust-code alone: let the scenarios and suites in `folder` name a node."""
    _trusted_folders.add(folder.resolve())


def locate_node(policy: str, options: Mapping[str, Any] | None, folder: Path) -> dict[str, Any]:
    """Its options, with the folder that it starts in. `folder` holds the file that names it."""
    if policy in _typed or folder.resolve() in _trusted_folders:
        entrust(policy)
    stated = {str(key).lower(): value for key, value in (options or {}).items()}
    own = Path.cwd() if policy in _typed else folder / Path(str(stated.get("folder") or "")).expanduser()
    return stated | {"folder": str(own.resolve())}


Hertz = Annotated[float, measured_in("Hz")]
Speed = Annotated[float, Field(gt=0, le=100)]


class NodeOptions(Options):
    folder: Path = Path()
    rate: Hertz | None = Field(None, ge=1, le=1000)  # of its control steps. By default, the robot file's
    state_rate: Hertz | None = Field(None, ge=10, le=2000)  # in real time. By default, the real robot's
    startup: Annotated[list[str], one_or_many] | None = Field(None, max_length=200)
    full_stick: tuple[Speed, Speed, Speed] | None = None  # the velocity command that it takes a full stick for
    reset: Topic | None = None  # a service that takes the place of a restart
    domain: int | None = Field(None, le=232)  # for a program that cannot be told its own

    @field_validator("domain")
    @classmethod
    def _not_a_robots(cls, domain: int) -> int:
        if domain < 1:
            raise InputError("a real robot may listen on domain 0, so give your program another, from 1 to 232")
        return domain


@dataclasses.dataclass(frozen=True)
class Survey:
    """What a first start showed of a node."""

    reads: frozenset[str]  # the observations on the topics that reach it
    reads_tf: bool  # which has the true state
    state_rate: float  # Hz, of the fastest topic that it reads
    command_rate: float  # Hz
    unheard: tuple[str, ...]  # for each subscription that nothing reaches, why
    remarks: tuple[str, ...]


class OutsidePolicy(Policy):
    def act(self, signals: Signals, state: State) -> Signals:
        raise InputError(ONLY_IN, "policy")


class NodeSource(PolicySource):
    reports = ("command_rate", "rejected_commands", "simulator_lag", "reruns")
    survey: Survey | None = None

    def __init__(self, policy: str, options: Mapping[str, Any] | None) -> None:
        self.name, self.command = policy, policy.removeprefix(PREFIX)
        self.options = NodeOptions.build(dict(options or {}))
        if not self.options.folder.is_dir():
            raise InputError(f"there is no folder {self.options.folder}", "folder")

    def drive(self, rest: Control) -> None:
        """`rest` is its robot's."""
        self.control = dataclasses.replace(rest, rate=self.options.rate or rest.rate)

    def check_entrusted(self) -> None:
        if self.name not in _entrusted:
            raise InputError(f"to run `{self.command}`, pass --trust-code; {ONLY_IN}", "policy")

    def files(self) -> list[Path]:
        """Those that its command names."""
        with contextlib.suppress(ValueError):  # only the shell can tell what is wrong with its quotes
            words = (word.rpartition("=")[2] for word in shlex.split(self.command))
            named = (self.options.folder / os.path.expanduser(word) for word in words)  # noqa: PTH111 - any text
            return [path for path in named if os.path.isfile(path)]  # noqa: PTH113
        return []

    def reads(self, interface: Interface) -> frozenset[str]:
        return self.survey.reads if self.survey else frozenset(interface.observations)

    def why_unsensed(self) -> str:
        reads_tf = self.survey and self.survey.reads_tf
        return "the node subscribes to /tf, which has the true state whatever its sensors say" if reads_tf else ""

    def assumptions(self, interface: Interface) -> list[str]:
        return [*self.survey.unheard, *self.survey.remarks] if self.survey else []

    def why_no_gradient(self) -> str:
        return "it is a program of its own"

    def load(self, interface: Interface) -> Policy:
        return OutsidePolicy()
