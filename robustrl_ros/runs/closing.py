"""Closing a run: its summary, its page and its status, from what is on disk alone."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Iterator
from pathlib import Path

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.files import WriteError
from robustrl_ros.core.seeds import episode_seed
from robustrl_ros.engine.playback import record_playback
from robustrl_ros.engine.runner import Runner
from robustrl_ros.report.publishing import publish
from robustrl_ros.report.table import console
from robustrl_ros.results import store
from robustrl_ros.results.episode_file import each_episode
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.results.playback_file import episode_to_play, write_playback
from robustrl_ros.results.summarising import summarise
from robustrl_ros.results.summary import WorstEpisode

ABANDONED = "the run ended before it could close its results"


def conclude(out: Path, status: str, reason: str = "", runner: Runner | None = None) -> int:
    """Close it as `done`, `failed` or `interrupted`. Returns the exit status. `runner` plays its worst failure."""
    manifest = read_manifest(out)
    manifest.status, manifest.reason = status, reason
    summary, _ = summarise(out, manifest)
    with episodes_are_kept(out, sum(own.episodes for own in summary.conditions.values())):
        summary.write(out)
        if runner and status == "done" and (worst := episode_to_play(manifest, summary)):
            _play(out, runner, worst)
        publish(out, manifest, summary)
        manifest.write(out)
    return summary.exit_status


def _play(out: Path, runner: Runner, worst: WorstEpisode) -> None:
    if not runner.plan.source.timed:  # whose measured times would differ
        condition = next(each for each in runner.plan.conditions if each.name == worst.condition)
        write_playback(out, worst.row, record_playback(runner, condition, episode_seed(worst.seed, worst.episode)))


@contextlib.contextmanager
def episodes_are_kept(out: Path, count: int) -> Iterator[None]:
    try:
        yield
    except WriteError as error:
        raise RunError(
            f"{error}. {store.EPISODES} has the {count} episodes that finished; make room, then run: "
            f"robustrl report {shlex.quote(str(out))}"
        ) from None


def conclude_abandoned(out: Path) -> None:
    """Close one that was killed, or had no room for its summary."""
    manifest = read_manifest(out)
    planned = set(manifest.conditions) - set(manifest.hardware.rungs if manifest.hardware else ())
    if manifest.seeds and sum(row["condition"] in planned for row in each_episode(out) if row["steps"]) >= len(
        planned
    ) * len(manifest.seeds):
        conclude(out, "done")
    else:
        conclude(out, "failed", ABANDONED)


def print_failure(out: Path) -> None:
    """Say why a run that has been closed did not finish, if it did not."""
    if (manifest := read_manifest(out)).status != "done":
        failed = manifest.status == "failed"
        console(stderr=True).print(f"error: {manifest.reason}" if failed else manifest.status, soft_wrap=True)
