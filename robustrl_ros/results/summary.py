"""From the episodes on disk to `summary.json` and `report.html`."""

from __future__ import annotations

import contextlib
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from robustrl_ros.core.errors import DONE, FAILED, INTERRUPTED, UNMET, RunError
from robustrl_ros.core.files import WriteError
from robustrl_ros.metrics.episodes import RATES, Episodes, read_table, tabulate, worst_episodes
from robustrl_ros.metrics.intervals import CONFIDENCE
from robustrl_ros.metrics.requirements import judge
from robustrl_ros.report.junit import write_junit
from robustrl_ros.report.page import write_page
from robustrl_ros.results import store

ABANDONED = "the run ended before it could close its results"
SLACK = 2  # since not every step takes as long as another

Rows = Sequence[dict[str, str]]


def conclude(out: Path, status: str, reason: str = "") -> int:
    """Close a run as `done`, `failed` or `interrupted`, from what is on disk alone. Returns the exit status."""
    manifest = store.read_manifest(out) | {"status": status, "reason": reason}
    rows = store.read_episodes(out)
    worst = worst_episodes(read_table(out, manifest))
    summary = summarise(manifest, rows, store.read_episodes(out, store.VOIDED)) | {"worst": worst}
    with episodes_are_kept(out, len(rows)):
        write_junit(out / store.JUNIT, manifest, summary)
        store.write_json(out / store.SUMMARY, summary)
        write_page(out / store.REPORT, manifest, summary, rows)
        store.write_json(out / store.MANIFEST, manifest)
    return exit_status(summary)


@contextlib.contextmanager
def episodes_are_kept(out: Path, count: int) -> Iterator[None]:
    try:
        yield
    except WriteError as error:
        raise RunError(
            f"{error}. {store.EPISODES} has the {count} episodes that finished; make room, then run: "
            f"robustrl report {shlex.quote(str(out))}"
        ) from None


def conclude_abandoned(out: Path) -> None:
    """Close a run that was killed, or had no room for its summary."""
    manifest, rows = store.read_manifest(out), store.read_episodes(out)
    planned = set(manifest["conditions"]) - set(manifest.get("hardware", {}).get("rungs", ()))
    if sum(row["condition"] in planned for row in rows if row["steps"]) >= len(planned) * len(manifest["seeds"]):
        conclude(out, "done")
    else:
        conclude(out, "failed", ABANDONED)


def exit_status(summary: Mapping[str, Any]) -> int:
    if summary["status"] != "done":
        return INTERRUPTED if summary["status"] == "interrupted" else FAILED
    return DONE if all(verdict["met"] for verdict in (*summary["require"], *summary.get("checks", ()))) else UNMET


def summarise(manifest: Mapping[str, Any], rows: Rows, voided: Rows = ()) -> dict[str, Any]:
    finished = Counter(row["condition"] for row in rows)
    rows = _unbiased(manifest, rows)
    table, conditions = tabulate(manifest, rows), {}
    none = Episodes({"row": np.zeros(0)})
    for name in manifest["conditions"]:
        own = table.get(name, none)
        conditions[name] = {key: x for key, x in own.describe(manifest).items() if key != "checkpoints"}
        conditions[name] |= {"episodes": finished[name], "counted": own.count}
        if name != "nominal":
            own, twin = _paired(own, table.get("nominal", none))
            conditions[name]["change"] = {RATES.get(m, m): own.change_from(twin, m) for m in manifest["metrics"]}
    judged = "shifted" if "shifted" in conditions else "nominal"
    failures = [row for row in voided if row["condition"] == judged and row["success"] == "0"]
    counted = (tabulate(manifest, [*rows, *failures]) if failures else table).get(judged, none)
    return {
        "format": manifest["format"],
        "status": manifest["status"],
        "reason": manifest["reason"],
        "confidence": CONFIDENCE,
        "units": {RATES.get(metric, metric): unit for metric, unit in manifest["metrics"].items()},
        "conditions": conditions,
        "require": judge(manifest, judged, counted, manifest["scenario"].get("require_confidence", CONFIDENCE)),
    }


def _paired(own: Episodes, twin: Episodes) -> tuple[Episodes, Episodes]:
    places = {seed: place for place, seed in enumerate(twin.column("episode_seed"))}
    seeds = own.column("episode_seed")
    kept = np.isin(seeds, list(places))
    return own.take(kept), twin.take(np.array([places[seed] for seed in seeds[kept]], dtype=int))


def _unbiased(manifest: Mapping[str, Any], rows: Rows) -> Rows:
    """The rows that may give figures. Falls finish first, so a simulated run that was cut short has too many.

    The batches that every condition has finished are a fair sample, provided that the first had time to finish whatever
    happened in it (Heidelberger, 1988). That needs a stop whose moment is known, and which no outcome caused. On
    hardware an episode counts from its first frame.
    """
    if manifest["status"] == "done" or "hardware" in manifest:
        return rows
    each = len(manifest["conditions"])
    if manifest["status"] != "interrupted" or "steps_run" not in manifest:
        return []
    if manifest["steps_run"] < SLACK * each * manifest["batch"] * manifest["extremes"]["steps"][1]:
        return []
    counts = Counter(row["batch_first"] for row in rows)
    return [row for row in rows if counts[row["batch_first"]] == each * int(row["batch_size"] or 0)]
