"""A sweep's retention of success, beside the published figures that its suite states."""

from __future__ import annotations

from collections.abc import Callable

from robustrl_ros.report.blocks import Listing
from robustrl_ros.report.wording import Json
from robustrl_ros.results.manifest import Manifest
from robustrl_ros.results.summary import Summary


def _share(kept: Json | None) -> str:
    return "{mean:.2f} [{low:.2f}, {high:.2f}]".format(**kept) if kept else "n/a"


def _holds(order: Json) -> str:
    return "no" if order["reversed"] else "yes" if order["same"] and not order["undecided"] else "not shown"


def retention_listings(manifest: Manifest, summary: Summary, who: Callable[[Json], str]) -> list[Listing]:
    if not (policies := summary.retention):
        return []
    published, rows = manifest.definition["published"], []
    kept = [{(rung["shift"], rung["rung"]): rung["kept"] for rung in own["rungs"]} for own in policies]
    for shift, figure in sorted(published["retention"].items(), key=lambda pair: -pair[1]):
        rungs = list(dict.fromkeys(rung for own in kept for name, rung in own if name == shift))
        for rung in rungs:
            theirs = f"{figure:.2f}" if rung == rungs[-1] else ""
            rows.append([shift, rung, theirs, *(_share(own.get((shift, rung))) for own in kept)])
    note = f"The success rate under the shift, over the nominal one with no defense. {published['note']}".strip()
    headings = ["shift", "severity", published["name"], *map(who, policies)]
    orders = [
        [who(own), _holds(order), "; ".join(f"{a} is worse than {b}" for a, b in order["reversed"])]
        + [str(len(order[kind])) for kind in ("same", "reversed", "undecided")]
        for own in policies
        for order in [own["order"]]
    ]
    asked = ["policy", "it holds", "because", "pairs in that order", "reversed", "undecided"]
    why = "Over the pairs of shifts, each at its worst severity. A pair is decided where its intervals do not overlap."
    return [
        Listing("Retention of success", headings, rows, 2, note, headline=True),
        Listing("The published order", asked, orders, 3, why, headline=True),
    ]
