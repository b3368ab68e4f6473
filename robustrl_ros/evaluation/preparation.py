"""All that happens before a run of either engine starts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robustrl_ros.core import plugins
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.folders import OutputFolder
from robustrl_ros.evaluation import results
from robustrl_ros.evaluation.plan import Plan, save_rollouts
from robustrl_ros.evaluation.scenario import find_scenario, load_scenario
from robustrl_ros.evaluation.watching import check_watching
from robustrl_ros.policies.callables import is_callable_name


@dataclass
class Prepared:
    plan: Plan
    notes: list[str]
    view: bool
    video: bool

    def begin(self, out: Path | None, overwrite: bool, engine: str, batch: int, **facts: Any) -> OutputFolder:
        """Take the results folder, and write what is known before the first episode."""
        manifest = results.describe(self.plan, engine, batch, self.notes) | facts
        folder = results.claim(out, self.plan.scenario.name, overwrite, results.files_of("run", self.video))
        self.write(folder.path, manifest)
        return folder

    def write(self, out: Path, manifest: dict[str, Any]) -> None:
        results.write_json(out / results.MANIFEST, manifest)
        results.write_yaml(out / results.RESOLVED, manifest["scenario"])
        if self.plan.calibration is not None:
            save_rollouts(self.plan.calibration, out / results.CALIBRATION)


def checked_plan(scenario: str, overrides: Sequence[str] = (), trust_code: bool = False) -> Plan:
    """Read a scenario and load its policy. Raises `InputError` for whatever is wrong with either."""
    typed = [text.strip() for key, _, text in (each.partition("=") for each in overrides) if key.strip() == "policy"]
    if trust_code:
        plugins.trust(find_scenario(scenario).parent)
    if trust_code or any(map(is_callable_name, typed)):  # the user who types a module's name has asked for it
        plugins.trust(Path.cwd())
    plan = Plan(load_scenario(scenario, overrides))
    if not plan.real:
        plan.plant.warm_up()
    _ = plan.policy
    return plan


def prepare(plan: Plan, view: bool = False, video: bool = False) -> Prepared:
    if plan.real and (view or video):
        raise InputError("on hardware there is no simulator to view or film")
    if not plan.real and plan.scenario.hardware and plan.hardware.dry_run:
        raise InputError("a dry run goes with `plant: real`")
    check_watching(plan, view, video)
    notes: list[str] = []
    if any(str(spec.options.get("attack")).lower() == "worst" for spec in plan.specs):
        from robustrl_ros.evaluation.worst import settle_worst

        plan.scenario.shifts, notes = settle_worst(plan)
        plan = Plan(plan.scenario, plan.calibration)
    return Prepared(plan, notes, view, video)
