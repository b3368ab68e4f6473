"""The episodes of a run on hardware, as the operator leaves them, and which comes next."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from robustrl_ros.engine.plan import Plan
from robustrl_ros.results import store
from robustrl_ros.results.episode_file import as_text, columns, read_episodes, write_episodes
from robustrl_ros.results.manifest import read_manifest

Row = dict[str, Any]


class TrialLog:
    """Its files are whole at every moment, and are all that resuming needs."""

    def __init__(self, plan: Plan, out: Path) -> None:
        manifest = read_manifest(out)
        self.plan, self.out, self.columns = plan, out, columns(manifest)
        self.rungs = manifest.hardware.rungs if manifest.hardware else []
        self.rows: list[Row] = list(read_episodes(out))
        self.voided: list[Row] = list(read_episodes(out, store.VOIDED))

    @property
    def last_trial(self) -> int:
        return max((int(row["trial"]) for row in (*self.rows, *self.voided)), default=-1)

    @property
    def last(self) -> Row | None:
        """The episode that the operator can still mark or void: the last that ran."""
        return self.rows[-1] if self.rows and int(self.rows[-1]["trial"]) == self.last_trial else None

    @property
    def unmarked(self) -> bool:
        """Whether nothing but the operator can say how the last episode went."""
        return self.last is not None and self.last.get("success") in (None, "") and not self.plan.hardware.dry_run

    def upcoming(self) -> tuple[str, int] | None:
        """Conditions take turns. Before the first shifted episode, each rung is tried until it succeeds."""
        done = {(row["condition"], int(row["episode"])) for row in self.rows}
        for episode in range(self.plan.scenario.episodes):
            for condition in self.plan.conditions:
                if (condition.name, episode) in done:
                    continue
                for rung in self.rungs if condition.shifts else ():
                    tries = [row for row in self.rows if row["condition"] == rung]
                    if not any(str(row["success"]) == "1" for row in tries):
                        return rung, len(tries)
                return condition.name, episode
        return None

    def add(self, row: Row) -> None:
        """A row of the same trial as the last takes its place."""
        if self.rows and int(self.rows[-1]["trial"]) == row["trial"]:
            self.rows.pop()
        self.rows.append(row)
        self._write(store.EPISODES, self.rows)

    def mark(self, verdict: str) -> None:
        """`success`, `failure` or `void`. A voided episode is kept apart, and run again."""
        row = self.rows[-1]
        row["mark"] = verdict
        if verdict == "void":
            self.voided.append(self.rows.pop())
            self._write(store.VOIDED, self.voided)
        else:
            row["success"] = int(verdict == "success")
        self._write(store.EPISODES, self.rows)

    def _write(self, name: str, rows: list[Row]) -> None:
        cells = [row | {"stop_reason": as_text(row.get("stop_reason"))} for row in rows]
        write_episodes(self.out / name, self.columns, lambda: cells)
