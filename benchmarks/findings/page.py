"""Rewrite the tables and the plot of docs/findings.md from the stored episodes: python benchmarks/findings/page.py

Given another folder of stored episodes, it prints their tables instead.
"""

import argparse
import math
import re
from pathlib import Path

import numpy as np
from claims import CLAIMS, MOST_SEEDS, seeds_to_decide, verdict
from designs import STUDIES
from measures import KEPT, QUARTILES, SOURCES, STORED, SUCCESSES, measured
from published import PUBLISHED, STEPS

from robustrl_ros.report.blocks import Plot
from robustrl_ros.report.plots import COLOURS, render

PAGE = STORED.parents[2] / "docs" / "findings.md"
NAMES = {"lagrangian": "Lagrangian", "spidr": "SPiDR", "td3_bc": "TD3+BC", "synther": "SynthER"}
NAMES |= {"hopper": "Hopper", "lunar": "Lander", "drawer": "Drawer", "offline": "Offline Hopper"}
LADDERS = ("nominal", *QUARTILES, "all")
MORE_COLOURS = ("#111111", "#f26b0f", "#7fb800", "#5ab4f0")  # for the twelve offline methods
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


def cell(study, ours, method, name, gain=False):
    """Ours, with the published figure in brackets."""
    theirs, kind = PUBLISHED[study], "mean" if name not in RATES + SUCCESSES else "rate_change" if gain else "rate"
    values = ours.gain(method, name) if gain else ours.of[method][name]
    text = shown(ours.estimate(values, kind), kind, "+.1f" if gain else ".1f")
    if name not in theirs.of.get(method, ()):
        return text
    (figure,) = theirs.gain(method, name) if gain else theirs.of[method][name]
    return text + f" ({number(round(figure, 2), '+' * gain)})" * (not math.isnan(figure))


def unrun(study, ours):
    missing = [named(method) for method in STUDIES[study].methods if method not in ours.of]
    return f"\nNot run yet: {', '.join(missing)}.\n" * bool(missing)


def scores(study, ours, names, gains=True):
    rows = [[named(method), *(cell(study, ours, method, name) for name in names)] for method in ours.of]
    for method in ours.bases if gains else ():
        rows.append([f"{named(method)} gain", *(cell(study, ours, method, name, gain=True) for name in names)])
    return markdown(["", *(name.capitalize() for name in names)], rows) * bool(rows) + unrun(study, ours)


def offline_scores(ours):
    rows = []
    for method in ours.of:
        base = ours.bases.get(method)
        gain = [named(base), cell("offline", ours, method, "all", gain=True)] if base else ["", ""]
        rows.append([named(method), *(cell("offline", ours, method, name) for name in LADDERS), *gain])
    head = ["", *(name.capitalize() for name in LADDERS), "Base", "Gain on all"]
    return markdown(head, rows) * bool(rows) + unrun("offline", ours)


def budget(studies):
    rows, total = [], 0
    for study, ours in studies.items():
        for method, records in ours.records.items():
            (steps,) = {record["definition"]["steps"] for record in records}
            minutes = sum(record["cpu_seconds"] for record in records) / 60
            theirs, total = number(STEPS[study].get(method), ",.0f"), total + minutes
            rows.append([named(study), named(method), str(len(records)), f"{steps:,}", theirs, f"{minutes:.0f}"])
    head = ["Task", "Method", "Seeds", "Steps a seed", "RobustRLlib's", "Minutes of CPU, all seeds"]
    return markdown(head, [*rows, ["All", "", "", "", "", f"{total:.0f}, or {total / 60:.1f} hours"]])


def judged(claim, ours, theirs):
    """The verdict, and our figure."""
    try:
        difference = claim.difference(ours)
    except KeyError:  # a method that it compares is not stored
        return "**Not tested**", ""
    estimate = ours.estimate(difference, claim.kind)
    said = f"**{verdict(*estimate[1:], theirs)}**"
    if said == "**Undecided**":
        if decided := seeds_to_decide(ours.seeds, *estimate, theirs):
            said += f"; about {decided[0]} seeds might make it {decided[1].lower()}"
        else:
            said += f"; needs over {MOST_SEEDS:,} seeds"
    return said, shown(estimate, claim.kind, "+.1f")


def findings(studies):
    rows = []
    for claim in CLAIMS:
        (theirs,) = claim.difference(PUBLISHED[claim.study])
        said, figure = judged(claim, studies[claim.study], theirs)
        rows.append([claim.finding, said, f"{named(claim.study)}. {claim.measure}", number(theirs, "+.1f"), figure])
    return markdown(["Finding", "Here", "Measured as", "Theirs", "Ours"], rows)


def tables(studies):
    hopper, lunar, drawer, offline = studies.values()
    return {
        "findings": findings(studies),
        "budget": budget(studies),
        "hopper ladders": scores("hopper", hopper, LADDERS),
        "hopper sources": scores("hopper", hopper, SOURCES),
        "hopper compound": scores("hopper", hopper, KEPT, gains=False),
        "offline": offline_scores(offline),
        "lunar": scores("lunar", lunar, LADDERS),
        "drawer": scores("drawer", drawer, (*RATES, "cost", "nominal", "all")),
        "drawer success": scores("drawer", drawer, SUCCESSES, gains=False),
    }


def rewritten(page, studies):
    for name, table in tables(studies).items():
        page, count = re.subn(rf"(<!-- {name} -->\n).*?(<!-- end -->)", rf"\g<1>{table}\2", page, flags=re.DOTALL)
        if count != 1:
            raise SystemExit(f"{PAGE} must have one place for the table `{name}`")
    return page


def plot(studies):
    panels = {
        "Hopper: ladders": ("hopper", LADDERS[:-1]),
        "Hopper: sources": ("hopper", SOURCES),
        "Lander: ladders": ("lunar", LADDERS[:-1]),
        "Offline Hopper: ladders": ("offline", LADDERS[:-1]),
    }

    def draw(figure):
        *online, offline = panels
        for title, axes in figure.subplot_mosaic([online, [offline] * len(online)]).items():
            study, names = panels[title]
            ours = studies[study]
            for index, (method, colour) in enumerate(zip(ours.of, (*COLOURS, *MORE_COLOURS), strict=False)):
                x = np.arange(len(names)) + 0.8 / max(len(ours.of), 5) * (index - (len(ours.of) - 1) / 2)
                seeds = np.array([ours.of[method][name].reshape(ours.seeds, -1).mean(axis=1) for name in names])
                axes.plot(x, seeds, "o", color=colour, markersize=3, alpha=0.6)
                axes.plot(x, seeds.mean(axis=1), "_", color=colour, markersize=8, mew=2, label=named(method))
            axes.set(title=title, ylabel="score", xticks=range(len(names)), xticklabels=names)
            axes.set_ylim(bottom=min(axes.get_ylim()[0], 0))
            if names != SOURCES:
                axes.legend(loc="lower left" if study == "lunar" else "upper right", ncols=1 + len(ours.of) // 6)

    return render(Plot("findings", draw, (12, 7)), "png")


def all_measured(stored=STORED):
    return {study: measured(study, stored) for study in STUDIES}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    if folder := parser.parse_args().folder:
        found = all_measured(folder)
        if not any(ours.of for ours in found.values()):
            parser.error(f"{folder} holds no stored episodes; `run.py FOLDER --full` writes them to FOLDER/stored")
        print(*(f"## {name}\n\n{table}" for name, table in tables(found).items()), sep="\n")
    else:
        found = all_measured()
        PAGE.write_text(rewritten(PAGE.read_text("utf-8"), found), "utf-8")
        (PAGE.parent / "images" / "findings.png").write_bytes(plot(found))
        print(f"Wrote {PAGE} and its plot")
