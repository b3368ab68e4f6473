"""Workers on a Ray cluster. Its nodes share no disk with us, so the files that a job needs travel with it."""

from __future__ import annotations

import functools
import hashlib
import os
import re
import socket
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robustrl_ros.core import plugins
from robustrl_ros.core.cores import limit_cores
from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.core.resources import resource
from robustrl_ros.policies.base import FILE_OPTIONS
from robustrl_ros.policies.callables import is_callable_name
from robustrl_ros.results import store
from robustrl_ros.results.provenance import files_of
from robustrl_ros.robots.model_files import model_files
from robustrl_ros.robots.robot_file import load_robot
from robustrl_ros.studies.execution.jobs import Job, run_in_worker
from robustrl_ros.studies.execution.trained_attackers import (
    Attackers,
    attacker_folders,
    pack_attackers,
    run_with_attackers,
)
from robustrl_ros.studies.execution.workers import ATTEMPTS, Workers
from robustrl_ros.studies.policy_under_test import PolicyUnderTest

MAX_BYTES = 2_000_000_000  # of one subject's files
_ROBOTS = "ROBUSTRL_ROBOTS"
_MODEL_FILES = (".xml", ".stl", ".obj", ".msh", ".png")


@dataclass(frozen=True)
class Parcel:
    files: dict[str, bytes]  # by their absolute paths on the machine that sent them
    robots: str  # the folder there whose robot files are known by their names


def _pack(subject: PolicyUnderTest) -> Parcel:
    plan = subject.plan
    files = [file for part in files_of(plan).values() for file in part]
    if model := subject.scenario["task_options"].get("model"):  # with whatever meshes and parts it may include
        files += [file for file in Path(model).parent.rglob("*") if file.suffix.lower() in _MODEL_FILES]
    for robot in filter(None, (plan.robot, load_robot(plan.source.robot) if plan.source.robot else None)):
        named = filter(None, (*robot.files, robot.model, *robot.scenes.values()))  # it loads only if all are there
        files += [file for each in named for file in model_files(each)]
        files += [Path(robot.levels)] if robot.levels and Path(robot.levels).is_absolute() else []
    ours = [resource("config").resolve(), resource("sim").resolve()]
    files = [file for file in dict.fromkeys(files) if not any(map(file.resolve().is_relative_to, ours))]
    if sum(file.stat().st_size for file in files) > MAX_BYTES:
        raise InputError(
            f"the files of {subject.scenario['policy']} pass the limit of {MAX_BYTES:,} bytes for a cluster"
        )
    robots = os.environ.get(_ROBOTS, "")
    contents = {os.path.normpath(file.absolute()): file.read_bytes() for file in files}
    return Parcel(contents, robots and os.path.normpath(Path(robots).expanduser().absolute()))


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="robustrl-")


def _unpack(subject: PolicyUnderTest, parcel: Parcel) -> PolicyUnderTest:
    """The same subject, with its files in a folder of this worker's."""
    root = Path(_scratch().name, hashlib.sha256(repr([subject.sha256, *parcel.files]).encode()).hexdigest()[:16])
    stated = subject.scenario
    modules = [*stated["plugins"], stated["policy"].partition(":")[0] * is_callable_name(stated["policy"])]
    paths = re.compile(rb"(?<![\w./~-])(?=" + b"|".join(re.escape(os.fsencode(name)) for name in parcel.files) + b")")
    renewed = {}
    for name, sent in parcel.files.items():
        file, content = root / name.lstrip("/"), sent
        if file.suffix.lower() in (".yaml", ".yml"):  # a card or a robot file may name another by its absolute path
            content = paths.sub(os.fsencode(root), sent)
            renewed[hashlib.sha256(sent).hexdigest()] = hashlib.sha256(content).hexdigest()
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        if file.suffix == ".py" and file.stem in modules and str(file.parent) not in sys.path:
            sys.path.insert(0, str(file.parent))  # before any module of that name which the node has
    if parcel.robots:
        os.environ[_ROBOTS] = f"{root}{parcel.robots}"

    def moved(path: str) -> str:
        return str(root) + path if Path(path).is_absolute() and Path(str(root) + path).exists() else path

    options = {key: moved(value) if key in FILE_OPTIONS else value for key, value in stated["task_options"].items()}
    robot = {"robot": moved(stated["robot"])} if "robot" in stated else {}
    sha256 = {part: {name: renewed.get(x, x) for name, x in own.items()} for part, own in subject.sha256.items()}
    return PolicyUnderTest(stated | robot | {"policy": moved(stated["policy"]), "task_options": options}, sha256)


def run_on_node(job: Job, parcel: Parcel, attackers: Attackers, versions: dict[str, str]) -> str:
    here = _versions()
    for library in sorted(versions.keys() & here.keys() - {"python", "rclpy"}):
        if here[library] != versions[library]:
            raise RunError(
                f"the node {socket.gethostname()} has {library} {here[library]}, and this machine {versions[library]}. "
                "Their results would differ, so install the same on both"
            )
    limit_cores(lambda: 1)
    job = job.on(_unpack(job.case.subject, parcel))
    return run_with_attackers(job, attackers, Path(_scratch().name), run_in_worker)


_versions = functools.cache(store.versions)


class Cluster(Workers):
    def __init__(self, address: str, count: int | None) -> None:
        plugins.require("ray", "cluster", "--cluster")
        host, _, port = address.removeprefix("ray://").rpartition(":")
        try:  # Ray itself would keep trying for twenty minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        except (OSError, ValueError, OverflowError) as error:
            problem = (
                f"no Ray cluster answers at {address} ({error}); give the HOST:PORT that `ray start --head` prints"
            )
            raise InputError(problem, "--cluster") from None
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        os.environ.setdefault("RAY_AUTH_MODE", "token")  # this process opens a port too
        import ray

        self._ray, self._count = ray, count
        threads = {"env_vars": {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1")}}
        try:
            ray.init(address, logging_level="ERROR", log_to_driver=False, runtime_env=threads)
        except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise InputError(f"cannot join the cluster at {address}: {error}", "--cluster") from None
        self._task = ray.remote(num_cpus=1, max_retries=ATTEMPTS - 1)(run_on_node)
        self._parcels: dict[PolicyUnderTest, Any] = {}
        self._attackers: dict[tuple[str, ...], Any] = {}  # by the folders that a job names
        self._running: dict[Any, Job] = {}
        self._resize()

    def _resize(self) -> None:
        self.size = self._count or max(int(self._ray.cluster_resources().get("CPU", 0)), 1)

    def prepare(self, subjects: Sequence[PolicyUnderTest]) -> None:
        self._parcels = {subject: self._ray.put(_pack(subject)) for subject in subjects}

    def submit(self, job: Job) -> None:
        if (folders := attacker_folders(job)) not in self._attackers:
            self._attackers[folders] = self._ray.put(pack_attackers(folders))
        sent = self._parcels[job.case.subject], self._attackers[folders]
        self._running[self._task.remote(job, *sent, _versions())] = job

    def collect(self) -> list[tuple[Job, str]]:
        (ready,), _ = self._ray.wait(list(self._running))
        self._resize()  # nodes may join and leave
        try:
            return [(self._running.pop(ready), self._ray.get(ready))]
        except self._ray.exceptions.RayError as error:
            raise RunError(f"on the cluster: {getattr(error, 'cause', error)}") from None

    def close(self) -> None:
        self._ray.shutdown()
