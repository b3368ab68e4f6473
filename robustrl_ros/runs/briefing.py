"""What the user is told before anything runs: how the shifts were read, what was assumed, and what looks wrong."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from robustrl_ros.checks.policy_inputs import unlike_training
from robustrl_ros.engine.runner import Runner
from robustrl_ros.report import doubts
from robustrl_ros.report.table import console
from robustrl_ros.results.manifest import Manifest


def note_doubts(manifest: Manifest, runners: Sequence[Runner]) -> None:
    """Fill in its `assumptions` and `unlike_training`."""
    several = len({runner.plan.source.name for runner in runners}) > 1
    named = [(f"{runner.plan.source.name}: " * several, runner) for runner in runners]
    manifest.unlike_training = list(dict.fromkeys(who + line for who, own in named for line in unlike_training(own)))
    manifest.assumptions = list(dict.fromkeys(who + line for who, own in named for line in own.plan.assumptions()))


def print_briefing(shifts: Iterable[str], manifest: Manifest) -> None:
    screen = console()
    for line in (*(f"Shift: {line}" for line in dict.fromkeys(shifts)), *doubts.assumed(manifest)):
        screen.print(line, soft_wrap=True)
    for line in doubts.suspicions(manifest):
        screen.print(line, style="yellow", soft_wrap=True)
