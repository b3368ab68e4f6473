"""`robustrl list`."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from robustrl_ros.core.documents import read_document
from robustrl_ros.core.errors import choose
from robustrl_ros.core.resources import shipped

Table = tuple[list[str], list[list[str]]]


def _summary(cls: type) -> str:
    return " ".join((inspect.getdoc(cls) or "").split("\n\n")[0].split())


def _options(cls: Any) -> str:
    return ", ".join(field.alias or name for name, field in getattr(cls, "model_fields", {}).items())


def _registered(registry: Mapping[str, Any]) -> Table:
    return ["name", "options", "what it does"], [[name, _options(cls), _summary(cls)] for name, cls in registry.items()]


def _described(folder: str, key: str) -> Table:
    def describe(path: Path) -> str:
        return str(read_document(path / "card.yaml" if path.is_dir() else path).data.get(key, ""))

    return ["name", key], [[name, describe(path)] for name, path in shipped(folder).items()]


def shift_table() -> Table:
    from robustrl_ros.shifts.base import SHIFTS

    channels: dict[tuple[str, Any], list[str]] = {}
    for channel, modes in SHIFTS.items():
        for mode, cls in modes.items():
            channels.setdefault((mode, cls), []).append(channel)
    rows = []
    for (mode, cls), own in channels.items():
        neutral = cls.neutral if isinstance(cls.neutral, str) else f"{cls.neutral:g}"
        neutral = f"[{neutral}, {neutral}]" if cls.needs_range else neutral
        rows.append([", ".join(own), mode, cls.unit, neutral, _options(cls), _summary(cls)])
    return ["channel", "mode", "unit", "neutral", "options", "what it does"], rows


def _robots() -> Table:
    from robustrl_ros.plants.loading import tasks_of
    from robustrl_ros.robots.hardware import driver_of
    from robustrl_ros.robots.robot_file import load_robot, robot_files

    robots = {name: load_robot(name) for name in robot_files()}
    rows = [
        [name, str(len(own.joints)), ", ".join(tasks_of(own)), driver_of(own) * bool(own.hardware)]
        for name, own in robots.items()
    ]
    return ["name", "joints", "tasks", "driver"], rows


def _axes() -> Table:
    from robustrl_ros.engine.levels import load_levels

    rows = []
    for plant in shipped("levels"):
        levels = load_levels(plant)
        for name, axis in levels.axes.items():
            level = [
                f"{key.upper()}: {getattr(levels, key)[name]}"
                for key in ("l1", "l2", "l3")
                if name in getattr(levels, key)
            ]
            ladders = "; ".join(", ".join(map(str, ladder)) for ladder in (axis.ladder, axis.ladder_down) if ladder)
            rows.append([plant, name, ladders, ", ".join(level).replace("'", "")])
    return ["plant", "axis", "ladder", "in level"], rows


def _tables() -> dict[str, Callable[[], Table]]:
    import robustrl_ros.engine.planning  # noqa: F401 - registers the built-in stages
    from robustrl_ros.attacks.base import ATTACKS
    from robustrl_ros.defenses.base import DEFENSES
    from robustrl_ros.metrics.base import METRICS
    from robustrl_ros.plants.loading import task_names
    from robustrl_ros.policies.terms import TERMS
    from robustrl_ros.robots.hardware import DRIVERS
    from robustrl_ros.tasks.base import TASKS

    return {
        "scenarios": lambda: _described("scenarios", "description"),
        "suites": lambda: _described("suites", "description"),
        "policies": lambda: _described("policies", "description"),
        "tasks": lambda: _registered({name: TASKS[name.partition("/")[2]] for name in task_names()} | dict(TASKS)),
        "robots": _robots,
        "drivers": lambda: _registered(DRIVERS),
        "shifts": shift_table,
        "attacks": lambda: _registered(ATTACKS),
        "defenses": lambda: _registered(DEFENSES),
        "metrics": lambda: _registered(METRICS),
        "terms": lambda: _registered(TERMS),
        "recipes": lambda: _described("training", "method"),
        "axes": _axes,
    }


def markdown(table: Table) -> str:
    headings, rows = table
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))


def list_things(
    what: Annotated[
        str | None,
        typer.Argument(
            help="scenarios, suites, policies, tasks, robots, drivers, shifts, attacks, defenses, metrics, terms, "
            "recipes, axes."
        ),
    ] = None,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print a Markdown table.")] = False,
) -> None:
    """List what exists, installed plug-ins included."""
    from robustrl_ros.core.plugins import load_installed
    from robustrl_ros.report.blocks import Listing
    from robustrl_ros.report.table import console, print_listing

    tables, screen = _tables(), console()
    load_installed()
    if what is None:
        for kind in list(tables)[:-1]:
            names = [f"{row[1]} ({row[0]})" if kind == "shifts" else row[0] for row in tables[kind]()[1]]
            screen.print(f"{kind}: {', '.join([*names, 'gym:ID', 'robot:NAME'] if kind == 'tasks' else names)}\n")
        screen.print("For details: robustrl list KIND, or robustrl list axes")
        return
    headings, rows = tables[choose("kind", what, tables)]()
    if as_markdown:
        typer.echo(markdown((headings, rows)))
    else:
        print_listing(Listing(what, headings, rows, len(headings)))
