"""What the user is told before anything runs: how the shifts were read, what was assumed, and what looks wrong."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from robustrl_ros.checks.policy_inputs import unlike_training
from robustrl_ros.engine.runner import Runner
from robustrl_ros.report import wording
from robustrl_ros.report.table import console


def about_policies(runners: Sequence[Runner]) -> dict[str, list[str]]:
    """The manifest's `assumptions` and `unlike_training`."""
    found: dict[str, dict[str, None]] = {"assumptions": {}, "unlike_training": {}}
    several = len({runner.plan.source.name for runner in runners}) > 1
    for runner in runners:
        who = f"{runner.plan.source.name}: " * several
        found["unlike_training"] |= dict.fromkeys(who + line for line in unlike_training(runner))
        found["assumptions"] |= dict.fromkeys(who + line for line in runner.plan.assumptions())
    return {key: list(lines) for key, lines in found.items()}


def print_briefing(shifts: Iterable[str], about: wording.Json) -> None:
    screen = console()
    for line in dict.fromkeys(shifts):
        screen.print(f"Shift: {line}", soft_wrap=True)
    for line in wording.assumed(about):
        screen.print(line, soft_wrap=True)
    for line in wording.suspicions(about):
        screen.print(line, style="yellow", soft_wrap=True)
