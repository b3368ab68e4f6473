"""A run by hand in which nodes of the user's take the place of ours. Nothing here imports ROS."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.interface import Interface
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.planning import plan_nominal
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.nodes.graph import ACTUATOR_DISRUPTOR, DEFENSE, POLICY, RECORDER, SENSOR_DISRUPTOR, SIMULATOR
from robustrl_ros.policies.base import Policy, PolicySource
from robustrl_ros.results.manifest import Manifest
from robustrl_ros.results.provenance import describe, fingerprint

OWN = "your own node"
_MAY_DIFFER = {"description", "require", "require_confidence", "timeout"}  # between the nodes of one run


class OwnPolicy(PolicySource):
    """Stands for the user's node, which may read anything. The scenario's policy sets the rate, pose and gains."""

    name = OWN

    def __init__(self, stated: PolicySource) -> None:
        self.stated, self.robot, self.control, self.cameras = stated, stated.robot, stated.control, stated.cameras
        self.calibrated = False

    def assumptions(self, interface: Interface) -> list[str]:
        borrowed = {
            f"the control rate, the first pose and any gains that a command omits are from the card {self.stated.name}":
                self.control,
            f"your node acts like {self.stated.name}, on whose episodes the defenses or shifts were calibrated":
                self.calibrated,
        }  # fmt: skip
        return [line for line, holds in borrowed.items() if holds]

    def why_no_gradient(self) -> str:
        return f"it is {OWN}"

    def load(self, interface: Interface) -> Policy:
        """Only to calibrate on, which happens before the user's node is there."""
        self.calibrated = True
        return self.stated.load(interface)


def is_run(nodes: Collection[str]) -> bool:
    """Otherwise they only serve a graph of the user's, and report nothing."""
    return SIMULATOR in nodes or RECORDER in nodes


def load_by_hand(scenario: Scenario, nodes: Collection[str] | None) -> Runner:
    """For a run with only these `nodes` of ours. It refuses all that would act in any other."""
    if nodes is None or not is_run(nodes):
        return Runner.load(scenario)
    task = None
    if POLICY not in nodes:
        with scenario.document.placing():
            stated, plant = plan_nominal(scenario)
        plant.close()
        changes = {"policy": OwnPolicy(stated.source), "policy_options": None, "description": ""}
        scenario, task = scenario.model_copy(update=changes), stated.task
    runner = Runner.load(scenario, task=task)
    for role, work in _work(runner.plan).items():
        for label in work if role not in nodes else ():
            advice = f"Take it out of the scenario, or add {role} to `nodes`"
            raise InputError(f"{label} cannot act without our {role} node. {advice}")
    return runner


def _work(plan: Plan) -> dict[str, list[str]]:
    """What needs each node."""
    in_lockstep = plan.shifts if plan.scenario.clock == "lockstep" else ()
    slots: Mapping[str, list[Any]] = {
        POLICY: [
            *plan.shifts_on("policy"),
            *plan.defenses_on("action"),
            *plan.defenses_on("policy"),
            *(shift for shift in plan.shifts if shift.stage.watches_victim),
        ],
        SIMULATOR: [
            *plan.shifts_on("plant"),
            *plan.shifts_on("learner"),
            *(shift for shift in in_lockstep if shift.stage.delays),  # it keeps their time
        ],
        SENSOR_DISRUPTOR: plan.shifts_on("observation"),
        DEFENSE: plan.defenses_on("observation"),
        ACTUATOR_DISRUPTOR: plan.shifts_on("action"),
    }
    work = {role: [slot.label for slot in own] for role, own in slots.items()}
    work[SIMULATOR] += ["`safety.gate`"] * bool(plan.gate and not plan.real)
    return work


def settings_of(plan: Plan, nodes: Collection[str]) -> dict[str, str]:
    """A short hash of each setting that the nodes of a run must share. A file may lie elsewhere on another machine."""
    stated = plan.scenario.model_dump(mode="json", exclude={"policy", *_MAY_DIFFER})
    stated |= {"policy": fingerprint(plan.source.files()) or plan.source.name, "nodes": sorted(nodes)}
    texts = {key: re.sub(r'"/[^"]*/', '"', json.dumps(value, sort_keys=True)) for key, value in stated.items()}
    return {key: hashlib.sha256(text.encode()).hexdigest()[:8] for key, text in texts.items()}


def describe_by_hand(plan: Plan, own_nodes: Mapping[str, str]) -> Manifest:
    """`own_nodes` has the user's names, where known, by the role that each replaces or by `before ROLE`."""
    called = {role: f"{OWN} {names}".strip() for role, names in own_nodes.items()}
    notes = [
        f"{name} ran {role}" if role.startswith("before") else f"the {role} was {name}" for role, name in called.items()
    ]
    manifest = describe(plan, "ros", 1, notes)
    manifest.own_nodes = dict(own_nodes)
    if POLICY in called:
        manifest.policy.name = manifest.scenario["policy"] = called[POLICY]
    if SIMULATOR in called:
        manifest.model.sha256, manifest.physics_step = {}, None
        manifest.readings = [column for column in manifest.readings if column != "overruns"]
    return manifest
