"""Copy each checkpoint as it appears, measure the newest first, and at the end measure the best again.

Its state is its folder. `checkpoints/NAME` has a copy, `margins/NAME` its margins, and `confirmed/NAME` those on fresh
seeds. A copy appears whole or not at all, and margins resume as ever.
"""

from __future__ import annotations

import hashlib
import importlib.util
import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from robustrl_ros.core.documents import read_document
from robustrl_ros.core.errors import InputError, RunError, within
from robustrl_ros.core.files import digest, writing
from robustrl_ros.core.units import Seconds
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import find_scenario
from robustrl_ros.report.league import score
from robustrl_ros.report.publishing import publish
from robustrl_ros.results import store
from robustrl_ros.results.manifest import Manifest, read_manifest
from robustrl_ros.results.summary import Standing
from robustrl_ros.runs.preparation import read_scenario, runner_for
from robustrl_ros.studies.league import ranked, standing, summary_of
from robustrl_ros.studies.margins.study import Margins, MarginSettings, QuickMargins
from robustrl_ros.studies.study import Study
from robustrl_ros.training.watching.checkpoints import Checkpoint, Settling, checkpoints_in, copy, training_record
from robustrl_ros.training.watching.events import write_events

COPIES, MARGINS, CONFIRMED, ABOUT = "checkpoints", "margins", "confirmed", "copy.json"
POLL = 0.25  # s
FINALISTS = 3  # and the last checkpoint


class WatchSettings(MarginSettings):
    on: str | None = None
    axes: list[str] = Field([])
    overrides: list[str] = Field([])
    quick: bool = False
    idle: Seconds = Field(1800, ge=0)


class Copy(NamedTuple):
    step: int
    number: int  # in the order of copying. Of two at one step, the later counts
    name: str
    policy: str  # within its folder


class Watch:
    def __init__(
        self, folder: Path, settings: WatchSettings, trust_code: bool, measure: Callable[[Study, Path], None],
        report: Callable[[str], None],
    ) -> None:  # fmt: skip
        self.folder, self.settings, self.trust_code = folder.resolve(), settings, trust_code
        self.measure, self.report, self.settling = measure, report, Settling(self.folder)
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is not a folder; `robustrl margins` measures one checkpoint")
        checkpoints_in(self.folder)
        with within("--on"):
            scenario = settings.on and read_document(find_scenario(settings.on)).data
        stated = settings.model_dump(exclude={"idle"}) | {"folder": str(self.folder), "on": scenario}
        self.manifest = Manifest.begin(
            "watch", self.folder.name, definition=json.loads(json.dumps(stated, default=str))
        )
        self.copies, self.tested, self.refused = list[Copy](), dict[str, Standing](), dict[str, str]()
        self._looked, self._draws = 0.0, importlib.util.find_spec("tensorboard") is not None

    def run(self, out: Path) -> None:
        self.out = out
        self.copies = [Copy(**store.read_json(about)["copy"]) for about in out.glob(f"{COPIES}/step-*/{ABOUT}")]
        for each in self.copies:
            if (own := out / MARGINS / each.name / store.MANIFEST).is_file() and read_manifest(
                own.parent
            ).status == "done":
                self.tested[each.name] = self._standing(each, MARGINS)
        if not self._draws:
            self.report("TensorBoard is not installed, so there is only the page")
        self._publish([])
        while True:
            ended = training_record(self.folder).get("status") == "done"
            self._looked = 0
            self.collect()
            if untested := [each for each in self._current() if each.name not in self.tested.keys() | self.refused]:
                self._test(untested[-1])
            elif not self.settling.waiting and (
                ended or time.monotonic() - self.settling.changed >= self.settings.idle
            ):
                return self._confirm()
            else:
                time.sleep(POLL)

    def collect(self) -> None:
        """Copy what is new. It is also called between the jobs of a test, before the trainer replaces it."""
        if time.monotonic() - self._looked < POLL:
            return
        for checkpoint in sorted(self.settling.new(), key=lambda each: each.step or 0):
            try:
                self._copy(checkpoint)
                self.refused.pop(checkpoint.path.name, None)
            except InputError as reason:
                self._refuse(checkpoint.path.name, f"{reason}. It is tried again if it changes")
        self._looked = time.monotonic()

    def _refuse(self, name: str, reason: object) -> None:
        self.refused[name] = f"{name} was not tested: {reason}"
        self.report(self.refused[name])

    def _copy(self, checkpoint: Checkpoint) -> None:
        shutil.rmtree(partial := self.out / COPIES / ".partial", ignore_errors=True)
        with writing(partial):
            partial.mkdir(parents=True)
            if not (policy := copy(checkpoint, partial)):
                return
            mark = hashlib.sha256(str([digest(file) for file in sorted(partial.rglob("*"))]).encode()).hexdigest()[:8]
            if any(each.name.endswith(mark) and checkpoint.step in (None, each.step) for each in self.copies):
                return shutil.rmtree(partial)
            step = len(self.copies) + 1 if checkpoint.step is None else checkpoint.step
            made = Copy(step, len(self.copies), f"step-{step}-{mark}", policy.relative_to(partial).as_posix())
            store.write_json(partial / ABOUT, {"format": 1, "copy": made._asdict()})
            partial.rename(self.out / COPIES / made.name)
        self.copies.append(made)

    def _current(self) -> list[Copy]:
        return list({each.step: each for each in sorted(self.copies)}.values())

    def _runner(self, each: Copy, fresh: bool) -> Runner | None:
        """None if the checkpoint itself does not load. What is wrong with the settings is raised."""
        policy, on = str((self.out / COPIES / each.name / each.policy).resolve()), self.settings.on
        scenario = read_scenario(on or policy, [*self.settings.overrides, f"policy={policy}"], self.trust_code)
        scenario.seed += fresh
        try:
            return runner_for(scenario)
        except InputError as reason:
            if not self.tested and each.name not in f"{reason.source} {reason.problem}":
                raise
            self._refuse(each.name, reason)
            return None

    def _standing(self, each: Copy, kind: str) -> Standing:
        return standing(f"step {each.step:,}", self.out, self.out / kind / each.name, each.step)

    def _measured(self, each: Copy, kind: str) -> Standing | None:
        if not (runner := self._runner(each, fresh=kind == CONFIRMED)):
            return None
        quick = self.settings.quick and kind == MARGINS
        stated = self.settings.model_dump(include={"steps", "metric", *("target", "confidence") * (not quick)})
        study = (QuickMargins if quick else Margins)(runner, self.settings.axes, **stated)
        try:
            self.measure(study, self.out / kind / each.name)
        except RunError:
            if study.manifest.status != "failed":
                raise
            self._refuse(each.name, study.manifest.reason)
            return None
        return self._standing(each, kind)

    def _test(self, each: Copy) -> None:
        if found := self._measured(each, MARGINS):
            self.tested[each.name] = found
            self.report(f"{found.name}: a score of {score(ranked([found])[0])}%")
        self._publish([])

    def _confirm(self) -> None:
        current = {each.step: each for each in self._current() if each.name in self.tested}
        if not current:
            reasons = "".join(f". {reason}" for reason in list(self.refused.values())[-1:])
            lacking = "had no checkpoint to test" if self.folder.exists() else "never came to exist"
            self.manifest.status, self.manifest.reason = "failed", f"{self.folder} {lacking}{reasons}"
            self._publish([])
            raise InputError(self.manifest.reason)
        leaders = [each.step or 0 for each in ranked([self.tested[x.name] for x in current.values()])[:FINALISTS]]
        finalists = [current[step] for step in dict.fromkeys([*leaders, max(current)])]
        self.report(f"measuring again on fresh seeds: step {', '.join(f'{each.step:,}' for each in finalists)}")
        confirmed = [found for each in finalists if (found := self._measured(each, CONFIRMED))]
        self.manifest.status = "done"
        self._publish(confirmed)

    def _publish(self, confirmed: list[Standing]) -> None:
        summary = summary_of(self.manifest, self.out, confirmed)
        summary.checkpoints = ranked([self.tested[each.name] for each in self._current() if each.name in self.tested])
        summary.notes += self.refused.values()
        self.manifest.compared = [each.folder for each in (*confirmed, *summary.checkpoints)]
        summary.write(self.out)
        self.manifest.write(self.out)
        publish(self.out, self.manifest, summary)
        if self._draws and summary.checkpoints:
            write_events(self.out, summary.checkpoints, self.settings.quick)
