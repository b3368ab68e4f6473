"""The report of `robustrl compare` on two folders of `margins`."""

from __future__ import annotations

import math
from collections.abc import Iterator

from robustrl_ros.report import plots, wording
from robustrl_ros.report.blocks import Bold, Gallery, Listing, Page
from robustrl_ros.report.margins import VERBS, budget_lines, severity_of
from robustrl_ros.report.wording import Json
from robustrl_ros.results.summary import Margin, Summary

_ORDER = ("shrank", "grew", "undecided", "kept")


def _sides(axis: Json) -> tuple[Margin, Margin]:
    return Margin(**axis["a"]), Margin(**axis["b"])


def _holds(own: Margin) -> str:
    return "is not shown to hold at all" if own.holds is None else f"holds to {severity_of(own, own.holds)}"


def _fails(own: Margin) -> str:
    if own.fails is None:
        return f"is not shown to fail by {severity_of(own, own.end)}"
    return "fails even without this shift" if own.fails == own.neutral else f"fails at {severity_of(own, own.fails)}"


def brackets_in_words(axis: Json) -> str:
    """The verdict on one axis, with the ends of the brackets that it rests on."""
    (a, b), verdict = _sides(axis), axis["verdict"]
    if verdict == "shrank":
        return f"shrank: A {_holds(a)}, and B {_fails(b)}"
    if verdict == "grew":
        return f"grew: A {_fails(a)}, and B {_holds(b)}"
    if axis["identical"]:
        return "kept: the same policy gave the same episodes"
    return f"{verdict}: A {_holds(a)} and {_fails(a)}; B {_holds(b)} and {_fails(b)}"


def _lead(axes: Json) -> str:
    named = {verdict: [name for name, own in axes.items() if own["verdict"] == verdict] for verdict in _ORDER}
    total = wording.count(len(axes), "margin")
    if named["shrank"]:
        return f"B's margin shrank on {', '.join(named['shrank'])} ({len(named['shrank'])} of {total})."
    grew = f" B's grew on {', '.join(named['grew'])}." * bool(named["grew"])
    if undecided := len(named["undecided"]):
        return f"No margin is shown to have shrunk, but the brackets cannot tell on {undecided} of {total}.{grew}"
    return f"No margin shrank.{grew}"


def _gate(summary: Summary) -> Iterator[str]:
    gate, unmet = summary.comparison["gate"], [check for check in summary.checks if not check.met]
    if not unmet:
        yield f"Met: --require {gate}."
        return
    open_ = all(check.outcome == "not shown" for check in unmet)
    yield f"{'NOT SHOWN' if open_ else 'NOT MET'}: --require {gate}, on {', '.join(check.name for check in unmet)}."
    yield from (f"{check.name}: {check.reason}." for check in unmet if check.reason)
    if open_ and gate == "not_worse":
        yield "Give a --tolerance as wide as the brackets. Or fail only on a shown loss, with --require no_clear_loss."


def _budgets(name: str, axis: Json) -> list[str]:
    """Each policy is attacked in the signals that it reads."""
    return [
        line
        for side, own in zip("ab", _sides(axis), strict=True)
        for line in budget_lines(f"{side.upper()}'s {name}", [own.holds or own.fails], axis["scales"][side])
    ]


def _row(name: str, axis: Json) -> list[str]:
    ends = [
        severity_of(own, severity, missing)
        for own in _sides(axis)
        for severity, missing in ((own.holds, "not shown"), (own.fails, "not reached"))
    ]
    least, most = axis["least_loss"], math.ceil(100 * axis["most_loss"])
    lost = f"at most {most}" if most else "none"
    if least is not None:
        lost = " to ".join(map(str, dict.fromkeys((math.floor(100 * least), most))))
    return [name, (Bold if axis["verdict"] in _ORDER[:2] else str)(axis["verdict"]), *ends, lost]


def margin_comparison_page(summary: Summary) -> Page:
    found = summary.comparison
    axes = dict(sorted(found["axes"].items(), key=lambda pair: _ORDER.index(pair[1]["verdict"])))
    page = Page(f"Margins of B, {found['b']}, against A, {found['a']}")
    page.verdict = [
        _lead(axes),
        *(f"{name} {brackets_in_words(own)}." for name, own in axes.items() if own["verdict"] in _ORDER[:2]),
        *(_gate(summary) if summary.checks else ()),
        *(line for name, own in axes.items() for line in _budgets(name, own)),
    ]
    page.good = summary.exit_status == 0 if summary.checks else None
    page.remarks = [
        f"To hold is to {VERBS[summary.metric]} in over {summary.target:.0%} of episodes. A margin shrank where B "
        f"fails at or before the severity to which A holds, at {100 * summary.confidence:g}% confidence for each axis.",
        "This compares two checkpoints in simulation, and leaves out training variance.",
    ]
    headings = ["axis", "verdict", "A holds", "A fails", "B holds", "B fails", "share of A's margin lost (%)"]
    note = "Each end of a loss is a one-sided bound. Nothing is claimed beyond the end of A's grid."
    page.add(Listing("Margins", headings, [_row(*pair) for pair in axes.items()], 2, note, headline=True))
    drawn = [plots.brackets(f"{name}: {own['verdict']}", *_sides(own)) for name, own in axes.items()]
    page.add(Gallery("Brackets", drawn, "Green holds, and red fails. The limit lies in the grey between them."))
    return page
