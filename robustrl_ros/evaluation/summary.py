"""From the episodes on disk to `summary.json` and `report.html`."""

from __future__ import annotations

import contextlib
import functools
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from robustrl_ros.core.errors import DONE, FAILED, INTERRUPTED, UNMET, RunError
from robustrl_ros.core.files import WriteError
from robustrl_ros.evaluation import results
from robustrl_ros.evaluation.requirements import judge
from robustrl_ros.evaluation.statistics import (
    CONFIDENCE,
    Estimate,
    mean_interval,
    rate_change_interval,
    rate_interval,
)
from robustrl_ros.evaluation.table import RATES, read_table, worst_episodes
from robustrl_ros.report.junit import write_junit
from robustrl_ros.report.page import write_page

ABANDONED = "the run ended before it could close its results"

Rows = list[dict[str, str]]


def conclude(out: Path, status: str, reason: str = "") -> int:
    """Close a run as `done`, `failed` or `interrupted`, from what is on disk alone. Returns the exit status."""
    manifest = results.read_manifest(out) | {"status": status, "reason": reason}
    rows = results.read_episodes(out)
    summary = summarise(manifest, rows) | {"worst": worst_episodes(read_table(out, manifest))}
    with episodes_are_kept(out, len(rows)):
        write_junit(out / results.JUNIT, manifest, summary)
        results.write_json(out / results.SUMMARY, summary)
        write_page(out / results.REPORT, manifest, summary, rows)
        results.write_json(out / results.MANIFEST, manifest)
    return exit_status(summary)


@contextlib.contextmanager
def episodes_are_kept(out: Path, count: int) -> Iterator[None]:
    try:
        yield
    except WriteError as error:
        raise RunError(
            f"{error}. {results.EPISODES} has the {count} episodes that finished; make room, then run: "
            f"robustrl report {shlex.quote(str(out))}"
        ) from None


def conclude_abandoned(out: Path) -> None:
    """Close a run that was killed, or had no room for its summary."""
    manifest, rows = results.read_manifest(out), results.read_episodes(out)
    planned = set(manifest["conditions"]) - set(manifest.get("hardware", {}).get("rungs", ()))
    if sum(row["condition"] in planned for row in rows if row["steps"]) >= len(planned) * len(manifest["seeds"]):
        conclude(out, "done")
    else:
        conclude(out, "failed", ABANDONED)


def exit_status(summary: Mapping[str, Any]) -> int:
    if summary["status"] != "done":
        return INTERRUPTED if summary["status"] == "interrupted" else FAILED
    return DONE if all(verdict["met"] for verdict in (*summary["require"], *summary.get("checks", ()))) else UNMET


def summarise(manifest: Mapping[str, Any], rows: Rows) -> dict[str, Any]:
    by_condition: dict[str, Rows] = {name: [] for name in manifest["conditions"]}
    for row in rows:
        by_condition[row["condition"]].append(row)
    conditions = {}
    for name, own in by_condition.items():
        readings = {column: _estimate(own, column) for column in manifest["readings"]}
        conditions[name] = {
            "episodes": len(own),
            "metrics": {RATES.get(metric, metric): _estimate(own, metric) for metric in manifest["metrics"]},
            "readings": {column: estimate for column, estimate in readings.items() if estimate["n"]},
        }
        if name != "nominal":
            conditions[name]["change"] = {
                RATES.get(metric, metric): _change(own, by_condition["nominal"], metric)
                for metric in manifest["metrics"]
            }
    return {
        "format": results.FORMAT,
        "status": manifest["status"],
        "reason": manifest["reason"],
        "confidence": CONFIDENCE,
        "units": {RATES.get(metric, metric): unit for metric, unit in manifest["metrics"].items()},
        "conditions": conditions,
        "require": _requirements(manifest, by_condition),
    }


def _estimate(rows: Rows, column: str, confidence: float = CONFIDENCE) -> Estimate:
    values = [float(row[column]) for row in rows if row[column]]
    return (rate_interval if column in RATES else mean_interval)(values, confidence)


def _change(rows: Rows, nominal: Rows, column: str) -> Estimate:
    twins = {row["episode_seed"]: row[column] for row in nominal if row[column]}
    paired = [row for row in rows if row[column] and row["episode_seed"] in twins]
    changes = [float(row[column]) - float(twins[row["episode_seed"]]) for row in paired]
    return (rate_change_interval if column in RATES else mean_interval)(changes)


def _requirements(manifest: Mapping[str, Any], by_condition: dict[str, Rows]) -> list[dict[str, Any]]:
    """They judge the shifted condition, or the nominal one where there are no shifts."""
    condition = "shifted" if "shifted" in by_condition else "nominal"
    estimate = functools.partial(_estimate, by_condition[condition])
    return judge(manifest, condition, estimate, manifest["scenario"].get("require_confidence"))
