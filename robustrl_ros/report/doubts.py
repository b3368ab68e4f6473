"""What must be read before any figure: the signs that a policy's card is wrong, and what was assumed of it."""

from __future__ import annotations

from robustrl_ros.policies.node import is_node
from robustrl_ros.report.wording import Json, count, some
from robustrl_ros.results.manifest import Manifest
from robustrl_ros.results.summary import ConditionSummary, Summary


def assumed(manifest: Manifest) -> list[str]:
    return [f"Assumed: {line}" for line in manifest.assumptions]


def suspicions(manifest: Manifest) -> list[str]:
    return [f"The policy's card may be wrong: {line}" for line in manifest.unlike_training]


def _nominal(manifest: Manifest, summary: Summary) -> dict[str, ConditionSummary]:
    """For each policy that has one, its condition with no shift and, in a study, no defense."""
    found: dict[str, ConditionSummary] = {}
    axes = summary.margins | summary.first_estimates
    for name, own in summary.conditions.items():
        cell = manifest.cell(name)
        neutral = cell.shift in axes and cell.severity == axes[cell.shift].neutral
        if not (cell.twin or cell.selection or (manifest.definition.get("shifts") if neutral else cell.doses)):
            found.setdefault(cell.policy or manifest.policy.name, own)
    return found


def _fails(policy: str, metrics: Json, metric: str) -> str:
    rate = next((own for name in (metric, "upright") if (own := metrics.get(name)) and own["n"]), None)
    if not rate or rate["mean"] > 0.5 or policy == "expert":
        return ""
    failures = round((1 - rate["mean"]) * rate["n"])
    how = ""
    if (metrics.get("upright", {}).get("mean") or 0) > 0.5 and "tracking_error" in metrics:
        how = " It stays up, but does not follow the command."
    elif (metrics.get("reflex", {}).get("mean") or 0) >= 0.5:
        how = " It would trip the arm's reflex."
    what, where = (
        ("card or its code", "") if ":" in policy else ("card", "its order, scales, gains and normaliser, and ")
    )
    what = "code or its `policy_options`" if is_node(policy) else what
    return (
        f"{policy} fails {failures} of {count(rate['n'], 'episode')} with no shift at all, so its {what} may be "
        f"wrong.{how} Check {where}that it can do this task, before you take it to be fragile."
    )


def first_words(manifest: Manifest, summary: Summary) -> list[str]:
    metric = summary.metric
    rehearsal = manifest.hardware and manifest.hardware.rehearsal
    # The fault may lie in a node of the user's. And a card that passed its rehearsal is not the first suspect.
    nominal = {} if manifest.own_nodes or (rehearsal and not rehearsal["failure"]) else _nominal(manifest, summary)
    lines = [line for policy, own in nominal.items() if (line := _fails(policy, own.metrics, metric))]
    lines = [*some(lines, 4), *suspicions(manifest)]
    if manifest.format == 1:
        lines.append(
            "These results are of format 1. Success there means that a robot stayed up, allows an arm its reflexes, "
            "and is never missing; a requirement was judged on the mean, unless it had a `require_confidence`."
        )
    return lines
