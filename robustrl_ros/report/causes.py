"""What the episodes failed of, in words and in a table; and what `robustrl why` found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from robustrl_ros.core.units import readable
from robustrl_ros.diagnosis.evidence import CAUSES
from robustrl_ros.report import wording
from robustrl_ros.report.blocks import Bold, Listing, Page, Snippets
from robustrl_ros.results.explanation import Explanation, Remedy
from robustrl_ros.results.summary import ConditionSummary, Summary

REMEDIES = "What to change"
_JOINTS = "Joints were added until it succeeded, and then thinned out. Those that show a cause first may not decide it."


def in_words(cause: str, detail: str = "") -> str:
    return CAUSES.get(cause, cause) + f" ({detail})" * bool(detail)


def commonest(conditions: Iterable[ConditionSummary]) -> str:
    """Empty where nothing failed."""
    counts = sum((Counter(own.causes) for own in conditions), Counter[str]())
    named = [f"{in_words(cause)} in {count:,}" for cause, count in counts.most_common(3)]
    return f"Of {wording.count(counts.total(), 'failure')}, {', '.join(named)}." * bool(counts)


def _counted(causes: dict[str, int]) -> str:
    return ", ".join(f"{in_words(cause)} {count}" for cause, count in causes.items())


def add_causes(page: Page, summary: Summary) -> None:
    conditions = summary.conditions.values()
    if not (said := commonest(conditions)):
        return
    if all(sum(own.causes.values()) == own.episodes for own in conditions):
        total = wording.count(sum(own.episodes for own in conditions), "episode")
        page.verdict.insert(0, f"It always fails: none of its {total} succeeded, in any condition.")
    page.cause, worst = said, next((each for each in summary.worst if each.cause), None)
    if worst and worst.cause_detail and not page.explanation:
        page.cause += f" In the worst, {in_words(worst.cause, worst.cause_detail)}."
    rows = [
        [name, _counted(own.causes), str(sum(own.causes.values())), str(own.episodes)]
        for name, own in summary.conditions.items()
        if own.causes
    ]
    note = "A cause is read from an episode's signals, and can be wrong. `robustrl why` tests it."
    page.add(Listing("Causes", ["condition", "causes", "failed", "episodes"], rows, 2, note))


def _margin(found: Explanation, multiple: float) -> str:
    if found.scale is None:
        return f"×{multiple:.2f}"
    return readable(found.scale.neutral + multiple * (found.scale.severity - found.scale.neutral), found.scale.unit)


def _remedy(found: Explanation, each: Remedy) -> list[str]:
    gain = wording.interval(each.gain, "ratio", "+") if each.gain else "not tested again"
    margins = [_margin(found, multiple) for multiple in (each.margin_without, each.margin)]
    cost = wording.interval(each.nominal_change, "", "+") if each.nominal_change else ""
    return [each.name, each.setting, *margins, (Bold if each.helps else str)(gain), cost]


def explanation_lines(found: Explanation) -> list[str]:
    parted = f" It parted from its twin at {found.parted:.2f} s." if found.parted is not None else ""
    began = f", from {found.began:.2f} s" if found.began is not None else ""
    cause = in_words(found.cause, found.detail)
    how = f"failed after {found.lasted:.2f} s" if found.ended_early else "ran to its end, and did not succeed"
    lines = [f"Row {found.row} ({found.condition}) {how}: {cause}{began}.{parted}"]
    if len(found.shifts) > 1 and not found.twin_fails:
        needed = "; ".join(found.shifts[label] for label in found.needed)
        without = f"It succeeds without {'this one' if len(found.needed) == 1 else 'any one of these'}: {needed}."
        lines.append(f"It had {len(found.shifts)} shifts. {without if needed else 'Leaving out one does not save it.'}")
    lines += [
        f"Its {name.replace('_', ' ')} was {readable(own, unit)}, and its twin's {readable(twin, unit)}."
        for name, (own, twin, unit) in found.shortfalls.items()
    ]
    lines += ["Its twin fails too, with no shift at all."] * found.twin_fails
    saving = next((each for each in found.interventions if each.succeeds and each.kind == "cause"), None)
    if saving:
        lines.append(f"It succeeds with {saving.change}.")
        if luck := next((each for each in found.interventions if each.succeeds and each.kind == "control"), None):
            lines.append(
                f"But it also does with {luck.change}, so this episode may be too near its limit to prove much."
            )
    elif any(each.kind == "cause" for each in found.interventions):
        lines.append("Lifting that cause alone does not save it, so it is not the whole reason.")
    if best := next((each for each in found.remedies if each.helps), None):
        margins = f"from about {_margin(found, best.margin_without)} to {_margin(found, best.margin)}"
        severity = "the severity" if found.scale else "the multiple of these shifts"
        lines.append(f"What helps most is {best.name}. It moves {severity} at which half fail {margins}.")
    elif found.remedies:
        lines.append(
            f"None of the {len(found.remedies)} defenses and gain changes is shown to help. Train under these shifts."
        )
    elif found.shifts and not found.twin_fails:
        lines.append(
            "Next, `why` with its remedies tries defenses and gains, and `margins` finds how much it can take."
        )
    return [*lines, *found.notes]


def explanation_blocks(found: Explanation) -> list[Listing | Snippets]:
    named = any(each.joints for each in found.interventions)
    kinds = {"cause": "the cause", "control": "other joints, as a control", "part": "a part of the shift"}
    rows = [
        [each.change, kinds[each.kind], Bold("succeeds") if each.succeeds else f"fails after {each.lasted:.2f} s"]
        for each in found.interventions
    ]
    note = (
        "Each ran on episodes whose severities rise evenly, so its share of successes gives the severity at which half "
        "fail. The best were tested again on fresh seeds, as was the policy without them. "
        "A gain is bold where its interval is above zero."
    ) + " A severity is a multiple of this episode's shifts." * (found.scale is None)
    headings = ["change", "in a scenario", "half fail at", "and with it at"]
    headings += ["gain in success (%)", "change in nominal return"]
    snippets = "Ranges to train under, out to 1.5 times this failure. They have not been run in these trainers."
    return [
        Listing("The same episode again", ["run with", "to test", "outcome"], rows, 3, _JOINTS * named, headline=True),
        Listing(REMEDIES, headings, [_remedy(found, each) for each in found.remedies], 2, note, headline=True),
        Snippets("Randomisation", found.snippets, snippets),
    ]
