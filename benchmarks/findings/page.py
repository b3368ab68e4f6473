"""Rewrite the tables and the plot of docs/findings.md from the stored episodes: python benchmarks/findings/page.py"""

import math
import re

import numpy as np
from claims import CLAIMS, verdict
from measures import HERE, KEPT, QUARTILES, SOURCES, SUCCESSES, measured
from published import PUBLISHED, STEPS

from robustrl_ros.report.blocks import Plot
from robustrl_ros.report.plots import COLOURS, render
from robustrl_ros.results.store import read_json

PAGE = HERE.parent.parent / "docs" / "findings.md"
NAMES = {"lagrangian": "Lagrangian", "spidr": "SPiDR", "hopper": "Hopper", "lunar": "Lander", "drawer": "Drawer"}
LADDERS = ("nominal", *QUARTILES, "all")
RATES = ("success", "within budget")


def named(key):
    return NAMES.get(key, key.upper().replace("_", "-"))


def number(x, form=".1f"):
    return "" if x is None or math.isnan(x) else f"{x:{form}}".replace("-", "−")


def shown(estimate, kind="mean", form=".1f"):
    mean, low, high = estimate
    if kind == "mean":
        return f"{number(mean, form)} ± {number(high - mean)}"
    return f"{number(mean, form)} [{number(low, form)}, {number(high, form)}]"


def markdown(head, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows))


def beside(study, ours, names, gains=False):
    """Each of ours, with the published figure in brackets."""
    theirs, form, rows = PUBLISHED[study], "+.1f" if gains else ".1f", []
    for method in ours.bases if gains else ours.of:
        rows.append([named(method) + " gain" * gains])
        for name in names:
            kind = "mean" if name not in RATES + SUCCESSES else "rate_change" if gains else "rate"
            text = shown(ours.estimate(ours.gain(method, name) if gains else ours.of[method][name], kind), kind, form)
            if name in theirs.of.get(method, ()):
                (figure,) = theirs.gain(method, name) if gains else theirs.of[method][name]
                text += f" ({number(round(figure, 2), '+' * gains)})" * (not math.isnan(figure))
            rows[-1].append(text)
    return rows


def scores(study, ours, names, gains=True):
    rows = beside(study, ours, names) + (beside(study, ours, names, gains=True) if gains else [])
    return markdown(["", *(name.capitalize() for name in names)], rows)


def budget(studies):
    rows, total = [], 0
    for study, ours in studies.items():
        for method in ours.of:
            records = [read_json(path) for path in sorted((HERE / study / method).glob("seed-*/training.json"))]
            (steps,) = {record["definition"]["steps"] for record in records}
            minutes = sum(record["cpu_seconds"] for record in records) / 60
            theirs, total = number(STEPS[study].get(method), ",.0f"), total + minutes
            rows.append([named(study), named(method), str(len(records)), f"{steps:,}", theirs, f"{minutes:.0f}"])
    head = ["Task", "Method", "Seeds", "Steps a seed", "RobustRLlib's", "Minutes of CPU, all seeds"]
    return markdown(head, [*rows, ["All", "", "", "", "", f"{total:.0f}"]])


def findings(studies):
    rows = []
    for claim in CLAIMS:
        ours, (theirs,) = studies[claim.study], claim.difference(PUBLISHED[claim.study])
        estimate = ours.estimate(claim.difference(ours), claim.kind)
        figures = [number(theirs, "+.1f"), shown(estimate, claim.kind, "+.1f")]
        judged = verdict(ours.seeds, *estimate[1:], theirs)
        rows.append([claim.finding, f"**{judged}**", f"{named(claim.study)}. {claim.measure}", *figures])
    return markdown(["Finding", "Here", "Measured as", "Theirs", "Ours"], rows)


def rewritten(page, studies):
    hopper, lunar, drawer = studies.values()
    tables = {
        "findings": findings(studies),
        "budget": budget(studies),
        "hopper ladders": scores("hopper", hopper, LADDERS),
        "hopper sources": scores("hopper", hopper, SOURCES),
        "hopper compound": scores("hopper", hopper, KEPT, gains=False),
        "lunar": scores("lunar", lunar, LADDERS),
        "drawer": scores("drawer", drawer, (*RATES, "cost", "nominal", "all")),
        "drawer success": scores("drawer", drawer, SUCCESSES, gains=False),
    }
    for name, table in tables.items():
        page, count = re.subn(rf"(<!-- {name} -->\n).*?(<!-- end -->)", rf"\g<1>{table}\2", page, flags=re.DOTALL)
        if count != 1:
            raise SystemExit(f"{PAGE} must have one place for the table `{name}`")
    return page


def plot(studies):
    panels = [("hopper", LADDERS[:-1], "ladders"), ("hopper", SOURCES, "sources"), ("lunar", LADDERS[:-1], "ladders")]

    def draw(figure):
        for axes, (study, names, title) in zip(figure.subplots(1, 3, width_ratios=[5, 4, 3]), panels, strict=True):
            ours = studies[study]
            for index, (method, colour) in enumerate(zip(ours.of, COLOURS, strict=False)):
                x = np.arange(len(names)) + 0.14 * (index - (len(ours.of) - 1) / 2)
                seeds = np.array([ours.of[method][name].reshape(ours.seeds, -1).mean(axis=1) for name in names])
                axes.plot(x, seeds, "o", color=colour, markersize=3, alpha=0.6)
                axes.plot(x, seeds.mean(axis=1), "_", color=colour, markersize=8, mew=2, label=named(method))
            axes.set(title=f"{named(study)}: {title}", ylabel="score", xticks=range(len(names)), xticklabels=names)
            axes.set_ylim(bottom=min(axes.get_ylim()[0], 0))
            if title == "ladders":
                axes.legend(loc="upper right" if study == "hopper" else "lower left")

    return render(Plot("findings", draw, (11, 3.6)), "png")


def all_measured():
    return {study: measured(study) for study in PUBLISHED}


if __name__ == "__main__":
    found = all_measured()
    PAGE.write_text(rewritten(PAGE.read_text("utf-8"), found), "utf-8")
    (PAGE.parent / "images" / "findings.png").write_bytes(plot(found))
    print(f"Wrote {PAGE} and its plot")
