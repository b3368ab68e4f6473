"""The report of `robustrl run`."""

from __future__ import annotations

import numpy as np

from robustrl_ros.core.units import in_signal_units, readable
from robustrl_ros.metrics.intervals import Estimate, side_of_zero
from robustrl_ros.report import plots, wording
from robustrl_ros.report.blocks import Bold, Listing, Page, Strip, Strips
from robustrl_ros.results.manifest import PROXY, Manifest
from robustrl_ros.results.summary import Summary

_SHOWN_BY_COLUMN = ("mean_return", "safety_violations")  # as `return` and `cost`
MAX_DOTS = 200  # episodes drawn for each condition


def _strips(summary: Summary, rows: list[dict[str, str]]) -> list[Strip]:
    strips = []
    for metric, unit in summary.units.items():
        scored = [row for row in rows if row.get(metric) and unit != "ratio" and int(row["episode"]) < MAX_DOTS]
        values = [float(row[metric]) for row in scored]
        if values and max(values) - min(values) > 1e-12:
            low, high = min(values), max(values)
            dots: dict[str, list[tuple[float, bool, str]]] = {name: [] for name in summary.conditions}
            for row, value in zip(scored, values, strict=True):
                dots[row["condition"]].append(((value - low) / (high - low), row["success"] != "0", row["episode"]))
            shown = {name: dots[name] for name in dots if not name.startswith("only_")}
            ends = (wording.number(low, unit), wording.number(high, unit))
            strips.append(Strip(wording.heading(metric, unit), *ends, shown))
    return strips


def _doses(manifest: Manifest, summary: Summary) -> list[list[str]]:
    """For each shift: its label, the severity asked for, and the mean dose delivered."""
    readings = summary.conditions["shifted"].readings if "shifted" in summary.conditions else {}
    rows = []
    for label, shift in manifest.shifts.items():
        (low, high), unit, schedule = shift["range"], shift["unit"], shift["spec"].get("schedule")
        asked = readable(low, unit) + (f" to {readable(high, unit)}" if high != low else "")
        asked += f" (up to {in_signal_units(high, shift['scales'])})" if "scales" in shift else ""
        picked = [np.ravel(shift["spec"][key]).tolist() for key in ("joints", "bodies") if shift["spec"].get(key)]
        asked += "".join(f" on {', '.join(map(str, names))}" for names in picked)
        dose = readings.get(f"dose_{label}")
        asked += f", {schedule['name']}" if schedule else ""
        rows.append([label, asked, readable(dose["mean"], unit) if dose and dose["mean"] is not None else "missing"])
    return rows


def _warnings(manifest: Manifest, summary: Summary) -> list[str]:
    changes = [
        f"{change['shift']} was set to {change['severity']} at step {change['step']} of episode {change['episode']}"
        for change in manifest.severity_changes
    ]
    conditions = summary.conditions.values()
    late = max((x["mean"] or 0 for own in conditions if (x := own.readings.get("overruns"))), default=0)
    if late > 0.01:
        changes.append(
            f"the simulator fell behind the wall clock in {late:.0%} of steps: this machine's load is in these results"
        )
    if finished := sum(own.episodes - own.counted for own in conditions if own.counted is not None):
        changes.append(
            f"the figures leave out {wording.count(finished, 'episode')} that finished: failures finish first, so they "
            "might be biased. episodes.csv has them"
        )
    return changes


def _change(change: Estimate | None, unit: str) -> str:
    if not change:
        return ""
    return (Bold if side_of_zero(change) else str)(wording.interval(change, unit, "+"))


def run_page(manifest: Manifest, summary: Summary, rows: list[dict[str, str]]) -> Page:
    conditions, scenario = summary.conditions, manifest.scenario
    main = {name: conditions[name] for name in ("nominal", "shifted") if name in conditions}
    page = Page(f"{manifest.policy.name} on {manifest.shown_task}", warnings=_warnings(manifest, summary))
    page.requirements = wording.verdicts(summary)
    rates = {name: own.metrics["success_rate"] for name, own in main.items()}
    counts = " and ".join(f"{own.episodes} {name}" for name, own in main.items())
    page.verdict = [
        " ".join(
            f"{name.capitalize()}: {round(rate['mean'] * rate['n'])} of {rate['n']} episodes succeeded."
            for name, rate in rates.items()
            if rate["mean"] is not None
        ),
        f"{counts} episodes on {'an' if manifest.robot == 'emulated' else 'a'} {manifest.robot} robot, in the "
        f"{manifest.engine} engine, {scenario['clock']}. Intervals are at 95%.",
    ]
    page.verdict = list(filter(None, page.verdict))
    shifted = [own for own in main.values() if own.change]
    cells = [
        [
            wording.heading(metric, unit),
            *(wording.interval(own.metrics.get(metric), unit) for own in main.values()),
            *(_change(own.change.get(metric), unit) for own in shifted),
        ]
        for metric, unit in summary.units.items()
        if metric not in _SHOWN_BY_COLUMN
    ]
    if manifest.engine == PROXY:  # which is told little
        cells = [row for row in cells if {*row[1:]} != {wording.interval(None, "")}]
    note = (
        f"{scenario['description']} Intervals are over the episodes of one checkpoint, so they leave out "
        "training variance. "
        + "Those of means allow for failures too rare to have come up. "
        * (manifest.format > 1)
        + "A change is bold where its interval leaves out zero. Sums, such as energy, are smaller in an episode that "
        "ends early."
    )
    measured = any(own.metrics["steps"]["n"] for own in main.values()) or bool(manifest.hardware)
    page.add(Listing("Metrics", ["", *main, *["paired change"] * len(shifted)], cells, note=note, headline=measured))
    others = sorted(
        conditions.keys() - main.keys(), key=lambda name: (conditions[name].change["return"]["mean"] or 0, name)
    )
    cells = [
        [
            name,
            wording.interval(own.metrics["success_rate"], "ratio"),
            wording.interval(own.metrics["return"], ""),
            _change(own.change["return"], ""),
        ]
        for name in others
        for own in [conditions[name]]
    ]
    page.add(
        Listing(
            "Other conditions", ["condition", "success rate (%)", "return", "change in return"], cells, headline=True
        )
    )
    page.add(Listing("Doses", ["shift", "severity", "dose delivered"], _doses(manifest, summary), headline=measured))
    if strips := _strips(summary, rows):
        page.blocks.append(
            Strips("Episodes", strips, "A red ring is an episode that failed, and a blue dot any other.")
        )
    changes = {
        name: own.change["return"] for name, own in conditions.items() if own.change and own.change["return"]["n"]
    }
    page.exported += [plots.changes("change in return", changes)] * bool(changes)
    return page
