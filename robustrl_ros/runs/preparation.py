"""All that happens before a run of either engine starts."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from robustrl_ros.core import plugins
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.folders import OutputFolder
from robustrl_ros.engine.calibration import save_rollouts
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario, find_scenario, load_scenario
from robustrl_ros.policies.callables import is_callable_name
from robustrl_ros.policies.node import trust_commands
from robustrl_ros.report.table import console
from robustrl_ros.results import store
from robustrl_ros.results.folder import claim, files_of
from robustrl_ros.results.manifest import Manifest
from robustrl_ros.results.provenance import describe
from robustrl_ros.runs.briefing import note_doubts, print_briefing
from robustrl_ros.runs.sample_size import episodes_for
from robustrl_ros.runs.viewing import check_watching
from robustrl_ros.runs.worst_attack import is_worst, settle_worst, strongest_unless_named


@dataclass
class Prepared:
    runner: Runner
    notes: list[str]
    view: bool
    video: bool
    briefed: Manifest  # holds what the user was told of its policy

    @property
    def plan(self) -> Plan:
        return self.runner.plan

    def manifest(self, engine: str, batch: int, namespace: str = "") -> Manifest:
        manifest = describe(self.plan, engine, batch, self.notes)
        manifest.assumptions, manifest.unlike_training = self.briefed.assumptions, self.briefed.unlike_training
        manifest.namespace = namespace
        return manifest

    def begin(self, out: Path | None, overwrite: bool, manifest: Manifest) -> OutputFolder:
        """Take the results folder, and write what is known before the first episode."""
        folder = claim(out, self.plan.scenario.name, overwrite, files_of("run", self.video))
        self.write(folder.path, manifest)
        return folder

    def write(self, out: Path, manifest: Manifest) -> None:
        manifest.write(out)
        store.write_yaml(out / store.RESOLVED, manifest.scenario)
        if self.runner.calibration is not None:
            save_rollouts(self.runner.calibration, out / store.CALIBRATION)


def load_runner(scenario: str, overrides: Sequence[str] = (), trust_code: bool = False) -> Runner:
    """Read a scenario and load its policy. Raises `InputError` for whatever is wrong with either."""
    return runner_for(read_scenario(scenario, overrides, trust_code))


def read_scenario(scenario: str, overrides: Sequence[str], trust_code: bool) -> Scenario:
    typed = [text.strip() for key, _, text in (each.partition("=") for each in overrides) if key.strip() == "policy"]
    if trust_code:
        plugins.trust(find_scenario(scenario).parent)
        trust_commands(find_scenario(scenario).resolve().parent)
    if trust_code or any(map(is_callable_name, typed)):  # the user who types a module's name has asked for it
        plugins.trust(Path.cwd())
    stated = load_scenario(scenario, overrides)
    stated.shifts = [strongest_unless_named(spec) for spec in stated.shifts]
    return stated


def runner_for(scenario: Scenario) -> Runner:
    runner = Runner.load(scenario)
    if not runner.plan.real:
        runner.plant.warm_up()
    _ = runner.policy
    return runner


def prepare(runner: Runner, view: bool = False, video: bool = False) -> Prepared:
    plan = runner.plan
    if plan.real and (view or video):
        raise InputError("on hardware there is no simulator to view or film")
    if not plan.real and plan.scenario.hardware and plan.hardware.dry_run:
        raise InputError("a dry run goes with `plant: real`")
    check_watching(runner, view, video)
    about, notes, scenario = Manifest.begin("run", ""), list[str](), plan.scenario
    note_doubts(about, [runner])
    print_briefing((shift.understood() for shift in plan.shifts), about)
    if any(map(is_worst, scenario.shifts)):
        shifts, notes = settle_worst(runner)
        runner = Runner.load(scenario := scenario.model_copy(update={"shifts": shifts}), runner.calibration)
    if plan.requirements and "episodes" not in scenario.model_fields_set:
        scenario = scenario.model_copy(update={"episodes": episodes_for(runner)})
        runner.plan = dataclasses.replace(runner.plan, scenario=scenario)
        console().print(f"`episodes` is not given, so it takes {scenario.episodes} to judge `require`")
    return Prepared(runner, notes, view, video, about)
