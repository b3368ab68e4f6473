"""A run in the in-process engine, with its episodes written as they end."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Callable, Generator
from pathlib import Path

from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.diagnosis.diagnoser import failed
from robustrl_ros.diagnosis.traces import Trace
from robustrl_ros.engine.loop import Row
from robustrl_ros.engine.plan import NOMINAL, Condition
from robustrl_ros.engine.rollout import DEFAULT_BATCH, Step
from robustrl_ros.engine.runner import Runner
from robustrl_ros.report.publishing import print_results
from robustrl_ros.report.table import progress_bar
from robustrl_ros.results import store
from robustrl_ros.results.episode_file import EpisodeWriter, columns, identity
from robustrl_ros.results.manifest import read_manifest, update_manifest
from robustrl_ros.runs.closing import conclude, print_failure
from robustrl_ros.runs.policy_views import PolicyViews
from robustrl_ros.runs.preparation import Prepared
from robustrl_ros.runs.viewing import Watcher


def run_plan(
    runner: Runner, batch_size: int = DEFAULT_BATCH, watch: Callable[[Condition, range, Step], None] | None = None
) -> Generator[Row, None, None]:
    """Every condition of a plan, a batch of each in turn, so that a run which is cut short still has pairs."""
    plan, batch_size = runner.plan, runner.plan.task.batch_size(batch_size)
    for first in range(0, plan.scenario.episodes, batch_size):
        episodes = range(first, min(first + batch_size, plan.scenario.episodes))
        twins: dict[int, Trace] = {}
        for condition in plan.conditions:
            rollout = runner.rollout(condition, plan.seeds(episodes))
            traces = rollout.keep_traces()
            try:
                for step in rollout:
                    if watch:
                        watch(condition, episodes, step)
            finally:  # an episode that has ended is kept, whatever stops the others
                for index, row in sorted(rollout.rows.items()):
                    if failed(row):
                        row |= runner.diagnoser.columns(row, traces.trace(index), twins.get(index))
                    elif condition == NOMINAL:
                        twins[index] = traces.baseline(index)
                    yield identity(plan, condition, episodes[index], episodes) | row


def run_in_process(prepared: Prepared, out: Path, batch: int, rows: Generator[Row, None, None] | None = None) -> int:
    """Returns the exit status. `rows` are its episodes, where other processes run them."""
    runner, plan, written, steps_run = prepared.runner, prepared.plan, 0, 0
    writer = EpisodeWriter(out, columns(read_manifest(out)))
    watcher = Watcher(runner, prepared.view, out / store.VIDEO if prepared.video else None)
    progress, views = progress_bar(), PolicyViews(plan, out)
    bar = progress.add_task("", total=plan.scenario.episodes * len(plan.conditions))

    def watch(condition: Condition, episodes: range, step: Step) -> None:
        nonlocal steps_run
        steps_run += len(step.episodes)
        if step.episodes[0] == 0:
            watcher.see(condition.name, episodes[0], int(step.sensors.sampled[0]))
            views.see(condition.name, step.index, step.defended, int(step.sensors.sampled[0]))
        if step.index % 10 == 0:
            writer.space.check()
            left = len(step.episodes) * (1 - step.index / plan.interface.steps)
            progress.update(bar, completed=written + len(episodes) - left, description=f"{condition.name:8}")

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    outcome, reason = "done", ""
    try:
        with progress, contextlib.closing(rows or run_plan(runner, batch, watch)) as episodes:
            for row in episodes:
                writer.add(row)
                written += 1
                if rows:
                    steps_run += row["steps"]
                    progress.update(bar, completed=written)
    except KeyboardInterrupt:
        outcome = "interrupted"
    except (RunError, InputError) as error:
        outcome, reason = "failed", str(error)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    watcher.close()
    if outcome == "interrupted":
        update_manifest(out, steps_run=steps_run)
    status = conclude(out, outcome, reason, runner)
    print_results(out)
    print_failure(out)
    return status
