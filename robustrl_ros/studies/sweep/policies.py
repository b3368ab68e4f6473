"""A suite's `policies`, loaded and checked."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from pathlib import Path

from robustrl_ros.core import plugins
from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.seeds import MAX_EPISODES
from robustrl_ros.engine.scenario import EXPERT
from robustrl_ros.policies.callables import is_callable_name
from robustrl_ros.policies.loading import describe_policy, locate_options
from robustrl_ros.policies.node import is_node, locate_node
from robustrl_ros.results import store
from robustrl_ros.robots.robot_file import locate_robot
from robustrl_ros.studies.policy_under_test import PolicyUnderTest
from robustrl_ros.studies.sweep.checkpoints import Picked, pick
from robustrl_ros.studies.sweep.suite import PolicyEntry, Suite
from robustrl_ros.studies.task_choice import task_for
from robustrl_ros.tasks.base import Scoring


@dataclass
class LoadedPolicy:
    name: str
    entry: PolicyEntry
    subjects: dict[int, PolicyUnderTest]  # by training seed, rising
    picks: dict[int, str]  # how the rule chose each
    notes: list[str]

    @property
    def first(self) -> PolicyUnderTest:
        return next(iter(self.subjects.values()))


def load_policies(suite: Suite, task: Scoring | None = None) -> dict[str, LoadedPolicy]:
    """`task` takes the place of the one that is named."""
    plugins.load_installed()
    policies = {name: _load_policy(suite, name, entry, task) for name, entry in suite.policies.items()}
    if not any(own.first.plan.node for own in policies.values()):
        for key in (key for key in ("node_options", "clock", "timeout") if getattr(suite, key)):
            raise InputError("this is for a policy that is a node, and none is", key)
    for name, own in policies.items():
        if own.entry.base is not None:
            with within("policies", name, "base"):
                own.entry.base = choose("policy", own.entry.base, [other for other in policies if other != name])
                _check_pair(own, policies[own.entry.base])
    return policies


def _check_pair(own: LoadedPolicy, base: LoadedPolicy) -> None:
    if any(own.first.identity[key] != base.first.identity[key] for key in ("task", "task_options")):
        raise InputError(f"{base.name} runs on another task, or with other task_options")
    if len(own.subjects) != len(base.subjects):
        raise InputError(
            f"checkpoints are paired one to one, but this has {len(own.subjects)} and {base.name} {len(base.subjects)}"
        )


def _load_policy(suite: Suite, name: str, entry: PolicyEntry, task: Scoring | None) -> LoadedPolicy:
    with within("policies", name):
        picks = [each for typed in entry.checkpoints for each in pick(typed, suite.folder, suite.checkpoint)]
        if len(picks) * suite.episodes > MAX_EPISODES:
            raise InputError(f"checkpoints × episodes may be {MAX_EPISODES:,} at most; use more `seeds`")
    subjects = [_load(suite, name, entry, picked, task) for picked in picks]
    seeds, notes = [subject.plan.source.training_seed for subject in subjects], []
    contents = [
        str(sorted(own.sha256["policy"].values()) + [picked.policy] * is_callable_name(picked.policy))
        if isinstance(picked.policy, str)
        else id(picked.policy)
        for own, picked in zip(subjects, picks, strict=True)
    ]
    if len(set(contents)) < len(contents):
        raise InputError("two of its checkpoints are the same, so they would count as two runs", "policies", name)
    if len({subject.identity["task"] for subject in subjects}) > 1:
        raise InputError("its checkpoints are for different tasks", "policies", name)
    if len(set(seeds)) < len(seeds):
        seeds = list(range(len(seeds)))
        notes.append(
            f"the checkpoints of {name} do not state different training seeds, so they are numbered in order. The "
            "intervals hold only if they come from separate training runs"
        )
    if suite.checkpoint == "exact_last" and any("best_model" in str(picked.policy) for picked in picks):
        notes.append(f"{name} names a best_model, which was chosen by its score and is not the last checkpoint")
    notes += filter(None, (_unfinished(name, picked) for picked in picks))
    order = sorted(range(len(seeds)), key=seeds.__getitem__)
    return LoadedPolicy(
        name, entry, {seeds[i]: subjects[i] for i in order}, {seeds[i]: picks[i].how for i in order}, notes
    )


def _unfinished(name: str, picked: Picked) -> str:
    if not isinstance(picked.policy, str) or not (path := Path(picked.policy, store.TRAINING)).is_file():
        return ""
    record = store.read_json(path)
    said = f"warning: {name} counts {path.parent}, whose training is unfinished, at step {record.get('steps')}"
    return "" if record.get("status") == "done" else said


def _load(suite: Suite, name: str, entry: PolicyEntry, picked: Picked, task: Scoring | None) -> PolicyUnderTest:
    try:
        named = entry.task or suite.task
        if picked.policy == EXPERT and not named:
            raise InputError("the expert belongs to a task; give one", "task")
        with within("robot"):
            robot = (typed := entry.robot or suite.robot) and locate_robot(typed, suite.folder)
        locate_options(options := copy.deepcopy(entry.policy_options or {}), suite.folder)
        timing = {}
        if is_node(picked.policy):
            if not named:
                raise InputError("a node does not say what it is for; give one, as in --set task=ROBOT/TASK", "task")
            options = locate_node(picked.policy, options or suite.node_options, suite.folder)
            timing = suite.model_dump(include={"clock", "timeout"})
        with within("policy"):
            source = None if picked.policy == EXPERT else describe_policy(picked.policy, options or None, robot)
        stated = {"task": task_for(source, named, robot) if source else named, "robot": robot, "policy": picked.policy}
        stated |= {"task_options": suite.task_options | entry.task_options, "policy_options": entry.policy_options}
        stated |= timing | ({"policy_options": options} if is_node(picked.policy) else {})
        return PolicyUnderTest.load(
            stated | suite.model_dump(include={"plugins", "safety", "require"}), suite.folder, task
        )
    except InputError as error:
        if error.place[:1] == ("robot",) and entry.robot:
            error.place = ("policies", name, *error.place)
        elif error.place[:1] in (("policy",), ("env_id",)):
            error.problem += " as its `task`" * (error.place[0] == "env_id")
            error.place = ("policies", name, *error.place[1:])
        raise
