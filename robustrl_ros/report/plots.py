"""The figures. Matplotlib loads only when one is drawn."""

from __future__ import annotations

import html
import io
import re
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from robustrl_ros.report.blocks import Listing, Plot
from robustrl_ros.report.wording import Json
from robustrl_ros.results.summary import ConditionSummary, Margin

COLOURS = ("#2563b0", "#c0392b", "#1f7a4d", "#b7791f", "#7d3c98", "#148f9c", "#b0458c", "#5b6575")
MOST_TIPS = 40  # of a line
_MARKERS = "os^Dv<>P"
_STYLE: Any = {
    "font.size": 8.5, "axes.titlesize": 9.5, "axes.titlelocation": "left", "axes.spines.top": False,
    "axes.spines.right": False, "axes.grid": True, "grid.color": "#eceff4", "axes.axisbelow": True,
    "legend.frameon": False, "legend.fontsize": 8, "svg.fonttype": "none", "pdf.fonttype": 42,
    "text.parse_math": False,  # a name with dollars in it is text
}  # fmt: skip

Line = Sequence[tuple[float, ConditionSummary]]
"""Conditions from `summary.json`, each at its severity."""


def render(plot: Plot, form: str, drawn: Callable[[Any], None] = lambda _: None) -> bytes:
    """`drawn` is given the figure once it is laid out."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": plot.title}), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of letters that its own font lacks, and a browser's has
        figure, file = Figure(plot.size, layout="constrained"), io.BytesIO()
        plot.draw(figure)
        figure.savefig(file, format=form)
        drawn(figure)
    return file.getvalue()


def _tips(figure: Any) -> str:
    """An unseen circle over each point, whose title a browser shows on hovering."""
    tips, scale = [], 72 / figure.dpi
    for axes in figure.axes:
        marked = [line for line in axes.lines if line.get_transform() is axes.transData]
        series = [line.get_xydata() for line in marked]
        series += [
            np.asarray(each.get_offsets()) for each in axes.collections if each.get_offset_transform() is axes.transData
        ]
        names = [figure.axes[-1].get_xlabel() or "x", axes.get_ylabel() or axes.get_title("left") or "y"]
        for points in (each[:: len(each) // MOST_TIPS + 1] for each in series):
            for values, (x, y) in zip(points, axes.transData.transform(points), strict=True):
                if np.isfinite([x, y]).all():
                    said = html.escape(
                        ", ".join(f"{name}: {value:.4g}" for name, value in zip(names, values, strict=True))
                    )
                    at = f'cx="{scale * x:.0f}" cy="{scale * (figure.bbox.height - y):.0f}"'
                    tips.append(f'<circle class="tip" {at} r="5"><title>{said}</title></circle>')
    return "".join(tips)


def inline(plot: Plot) -> str:
    """SVG to put inside HTML, which needs none of its preamble."""
    tips: list[str] = []
    svg = render(plot, "svg", lambda figure: tips.append(_tips(figure))).decode().replace("</svg>", f"{tips[0]}</svg>")
    svg = re.sub(r"<(metadata|style)\b.*?</\1>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    return re.sub(r'\n *(?=<)| (?:xmlns(?::\w+)?|id)="(?![mp][0-9a-f]{10}")[^"]*"(?=[^<>]*>)', "", svg)


def short(name: str, width: int = 34) -> str:
    return name if len(name) <= width else f"{name[: width // 2 - 1]}…{name[-(width // 2) :]}"


def shade(share: float) -> str:
    """From red through yellow to blue, all pale enough for black text."""
    stops = np.array([[233, 130, 116], [253, 236, 179], [168, 205, 236]])
    return "#" + "".join(f"{round(np.interp(share, [0, 0.6, 1], channel)):02x}" for channel in stops.T)


def _scale(unit: str) -> tuple[float, str]:
    return {"s": (1e3, "ms"), "ratio": (100.0, "%")}.get(unit, (1.0, unit))


def _series(estimates: Sequence[Json], factor: float = 1.0) -> np.ndarray:
    """The means, and the lower and upper ends."""
    return factor * np.array(
        [[e["mean"] if e[key] is None else e[key] for e in estimates] for key in ("mean", "low", "high")]
    )


def _legend(figure: Any, handles: list[Any], names: Sequence[str]) -> None:
    figure.legend(handles, [short(name, 28) for name in names], loc="outside lower center", ncols=min(len(names), 2))


def curves(
    title: str,
    unit: str,
    lines: Mapping[str, Line],
    metrics: Mapping[str, tuple[str, float]],
    ticks: Sequence[str] = (),
    legend: bool = False,
    span: tuple[float, float] | None = None,
) -> Plot:
    """A panel for each of `metrics`, which have a label and a factor. The first covers `span`."""
    (factor, shown), legend = _scale(unit), legend or len(lines) > 1
    points = [own.metrics for line in lines.values() for _, own in line]
    metrics = {name: x for name, x in metrics.items() if all(name in own and own[name]["n"] for own in points)}

    def draw(figure: Any) -> None:
        panels = figure.subplots(len(metrics), sharex=True, squeeze=False)[:, 0]
        for axes, (metric, (label, times)) in zip(panels, metrics.items(), strict=True):
            handles = []
            for line, colour, marker in zip(lines.values(), COLOURS, _MARKERS, strict=False):
                x = [factor * value for value, _ in line]
                mean, low, high = _series([own.metrics[metric] for _, own in line], times)
                axes.fill_between(x, low, high, color=colour, alpha=0.16 / len(lines) ** 0.6, linewidth=0)
                handles += axes.plot(x, mean, color=colour, marker=marker, markersize=3.5, linewidth=1.3)
            axes.set_ylabel(label)
            if times == 100:
                axes.set_ylim(-4, 104)
        if span and span[1] > span[0]:  # or a change of a hundredth would look like a cliff
            panels[0].set_ylim(span[0] - 0.1 * (span[1] - span[0]), span[1] + 0.1 * (span[1] - span[0]))
        panels[-1].locator_params("x", nbins=5)
        panels[0].set_title(short(title, 52))
        panels[-1].set_xlabel(f"severity ({shown})" if shown and not ticks else "severity")
        if ticks:
            panels[-1].set_xticks([factor * value for value, _ in next(iter(lines.values()))], ticks)
        if legend:
            _legend(figure, handles, list(lines))

    return Plot(title, draw, (4.2, 1.0 + 1.25 * len(metrics) + 0.19 * ((len(lines) + 1) // 2) * legend))


def margin(name: str, found: Margin, line: Line, target: float, metric: str) -> Plot:
    factor, shown = _scale(found.unit)

    def draw(figure: Any) -> None:
        axes, x = figure.subplots(), factor * np.array([value for value, _ in line])
        mean = [100 * (own.metrics[metric]["mean"] or 0) for _, own in line]
        counts = np.array([own.episodes for _, own in line])
        axes.scatter(x, mean, 5 + 5 * np.sqrt(counts), color=COLOURS[0], linewidths=0, zorder=3)
        if target:
            axes.axhline(100 * target, color=COLOURS[7], linestyle="--", linewidth=0.9)
        if found.holds is not None:
            axes.axvspan(factor * found.neutral, factor * found.holds, color=COLOURS[2], alpha=0.12, linewidth=0)
        if found.fails is not None:
            axes.axvline(factor * found.fails, color=COLOURS[1], linewidth=1.5)
        axes.locator_params("x", nbins=6)
        if found.end < found.neutral:
            axes.invert_xaxis()
        axes.set(title=name, xlabel=f"severity ({shown})" if shown else "severity", ylim=(-5, 107))
        axes.set_ylabel(f"{metric.removesuffix('_rate')} (%)")

    return Plot(name, draw, (4.2, 2.4))


def brackets(title: str, old: Margin, new: Margin) -> Plot:
    factor, shown = _scale(old.unit)

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        for y, own in enumerate((old, new)):
            holds, fails = own.neutral if own.holds is None else own.holds, own.end if own.fails is None else own.fails
            ends = factor * np.array([own.neutral, holds, fails, own.end])
            axes.barh(y, np.diff(ends), 0.6, ends[:-1], color=[COLOURS[2], "#c9ced6", COLOURS[1]])
            if own.fails is not None:  # which may be the grid's end, where its bar has no width
                axes.vlines(ends[2], y - 0.3, y + 0.3, color=COLOURS[1], linewidth=2, clip_on=False)
        axes.locator_params("x", nbins=6)
        if old.end < old.neutral:
            axes.invert_xaxis()
        axes.set_yticks([0, 1], ["A", "B"])
        axes.set(title=short(title, 52), xlabel=f"severity ({shown})" if shown else "severity", ylim=(1.5, -0.5))

    return Plot(title, draw, (4.2, 1.4))


def return_against_cost(title: str, groups: Mapping[str, Sequence[ConditionSummary]]) -> Plot:
    def draw(figure: Any) -> None:
        axes, handles = figure.subplots(), []
        for conditions, colour, marker in zip(groups.values(), COLOURS, _MARKERS, strict=False):
            x, y = ([own.metrics[metric]["mean"] for own in conditions] for metric in ("cost", "return"))
            handles.append(axes.scatter(x, y, 16, color=colour, marker=marker, alpha=0.7, linewidths=0))
        axes.set(title=short(title, 52), xlabel="cost", ylabel="return")
        if len(groups) > 1:
            _legend(figure, handles, list(groups))

    return Plot(title, draw, (4.2, 2.8 + 0.19 * ((len(groups) + 1) // 2)))


def changes(title: str, estimates: Mapping[str, Json], factor: float = 1.0) -> Plot:
    def draw(figure: Any) -> None:
        axes, y = figure.subplots(), np.arange(len(estimates))
        mean, low, high = _series(list(estimates.values()), factor)
        axes.hlines(y, low, high, color=COLOURS[0])
        axes.scatter(mean, y, 14, color=COLOURS[0], zorder=3)
        axes.axvline(0, color=COLOURS[7], linewidth=0.9)
        axes.set_yticks(y, [short(name, 30) for name in estimates])
        axes.set(xlabel=title, ylim=(len(y) - 0.4, -0.6))

    return Plot(title, draw, (4.2, 0.8 + 0.2 * len(estimates)))


def trace(title: str, found: Json) -> Plot:
    def draw(figure: Any) -> None:
        panels = figure.subplots(1, max(len(found["series"]), 1), squeeze=False)[0]
        for axes, (name, values) in zip(panels, found["series"].items(), strict=False):
            axes.plot(found["time"], values, color=COLOURS[0], linewidth=1.2)
            axes.set(title=name, xlabel="time (s)")

    return Plot(title, draw, (2.6 * max(len(found["series"]), 1), 1.6))


def heat_map(listing: Listing) -> Plot:
    """A shaded table as a figure, for export. The page shows the table itself."""
    left, rows = listing.left, listing.rows

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        for y, (row, shades) in enumerate(zip(rows, listing.shades or (), strict=True)):
            axes.bar(range(len(shades)), 1, 1, y - 0.5, color=["white" if x is None else shade(x) for x in shades])
            for x, cell in enumerate(row[left:]):
                axes.text(x, y, cell.partition(" ")[0], ha="center", va="center")
        axes.set_xticks(range(len(rows[0]) - left), [textwrap.fill(short(n), 13) for n in listing.headings[left:]])
        axes.set_yticks(range(len(rows)), [short(" ".join(row[:left]), 44) for row in rows])
        axes.set(title=listing.title, xlim=(-0.5, len(rows[0]) - left - 0.5), ylim=(len(rows) - 0.5, -0.5))
        axes.set_xlabel(textwrap.fill(listing.note, 30 + 14 * (len(rows[0]) - left)))
        axes.grid(False)

    return Plot(listing.title, draw, (2.6 + 0.9 * (len(rows[0]) - left), 1.5 + 0.24 * len(rows)))


def along_training(name: str, unit: str, points: Sequence[tuple[int | None, float, float]]) -> Plot:
    """Each point has a step, and a bracket's near and far ends."""
    steps, near, far = np.array(points, float).T
    scale, label = (1e3, "ms") if unit == "s" else (1, unit)

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.fill_between(steps, scale * near, scale * far, color=COLOURS[0], alpha=0.2, linewidth=0)
        axes.plot(steps, scale * near, "o-", color=COLOURS[0], markersize=3)
        axes.set(title=name, xlabel="training step", ylabel=label)

    return Plot(name, draw, (4.2, 2.6))
