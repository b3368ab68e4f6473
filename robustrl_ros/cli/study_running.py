"""What the commands that run a study share: their options, their progress, and how they close."""

import contextlib
import datetime
import functools
import shlex
import shutil
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robustrl_ros.core import plugins
from robustrl_ros.core.errors import InputError, RunError, within
from robustrl_ros.core.files import refuse_unsigned, writing

if TYPE_CHECKING:
    from robustrl_ros.studies.execution.jobs import Job
    from robustrl_ros.studies.execution.workers import Workers
    from robustrl_ros.studies.study import Study

Out = Annotated[
    Path | None, typer.Option(help="The results folder: a new one under results/. One that was cut short resumes.")
]
WorkerCount = Annotated[int | None, typer.Option("--workers", min=1, max=4096, help="Processes: one for each core.")]
ClusterAddress = Annotated[str | None, typer.Option("--cluster", metavar="ADDRESS", help="Run on this Ray cluster.")]
RobotName = Annotated[
    str | None, typer.Option(help="A name, a robot file or an MJCF. By default, the one that the policy's card names.")
]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the verdicts here, as JUnit XML.")]

LOG_EVERY = 10.0  # seconds between lines, where there is no terminal for a bar


@contextlib.contextmanager
def flags(*names: str, **renamed: str) -> Iterator[None]:
    """Name a bad setting by the flag that gave it."""
    try:
        yield
    except InputError as error:
        if not error.source and error.place[:1] and (key := str(error.place[0])) in (*names, *renamed):
            error.place = (f"--{renamed.get(key, key)}".replace("_", "-"), *error.place[1:])
        raise


def pairs(flag: str, typed: list[str] | None, example: str = "KEY=VALUE") -> dict[str, str]:
    found = {}
    for key, equals, text in (each.partition("=") for each in typed or ()):
        if not equals:
            raise InputError(f"expected {example}, not {key!r}", flag)
        found[key.strip().lower()] = text.strip()
    return found


def trust(code: bool, folder: Path, typed_policies: list[str]) -> None:
    """The user who types a module's name has asked for it to be run."""
    from robustrl_ros.policies.callables import is_callable_name
    from robustrl_ros.policies.node import trust_commands

    if code:
        plugins.trust(folder)
        trust_commands(folder)
    if code or any(map(is_callable_name, typed_policies)):
        plugins.trust(Path.cwd())


def check_junit(junit: Path | None) -> None:
    if junit and (junit.is_dir() or not junit.parent.is_dir()):
        raise InputError(f"cannot write {junit}: give a file in a folder that exists", "--junit")
    if junit:
        with within("--junit"):
            refuse_unsigned(junit)


class _Progress:
    def __init__(self, total: int | None) -> None:
        from rich.progress import BarColumn, Progress, TextColumn

        from robustrl_ros.report.table import console

        self.total, self.done, self.ran, self.log = total, 0, 0, console(stderr=True)
        self.began = self.logged = time.monotonic()
        columns = (BarColumn(), TextColumn("{task.description}", markup=False))
        self.bar = Progress(*columns, console=self.log, transient=True, disable=not self.log.is_terminal)
        self.task = self.bar.add_task("starting", total=total)

    def __call__(self, job: "Job", ran: bool) -> None:
        if not job.gives_episodes:
            return
        self.done, self.ran, now = self.done + len(job.seeds), self.ran + ran * len(job.seeds), time.monotonic()
        line = f"{self.done:,} episodes"
        if self.total and self.ran:  # those that were resumed took no time, so they do not count towards the pace
            left = datetime.timedelta(seconds=round((now - self.began) / self.ran * (self.total - self.done)))
            line = f"{self.done:,} of {self.total:,} episodes, about {left} left"
        self.bar.update(self.task, completed=self.done, description=line)
        if not self.log.is_terminal and now - self.logged > LOG_EVERY:
            self.logged = now
            self.log.print(line)


def stop_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)


@contextlib.contextmanager
def finished(
    study: "Study", out: Path | None, overwrite: bool, workers: int | None, cluster: str | None,
    watch: Callable[["Job", bool], None] | None = None, resumes: Path | None = None,
) -> Iterator[Path]:  # fmt: skip
    """Run it until it is done or cut short, and go on holding its folder.

    `watch` hears of each job, and nothing is then printed. `resumes` is the command's `--out`, if that is another.
    """
    from robustrl_ros.runs.briefing import print_briefing
    from robustrl_ros.studies.execution.cluster import Cluster
    from robustrl_ros.studies.execution.workers import start_workers, worker_count

    plans = [subject.plan for subject in study.subjects]
    if cluster and any(plan.node for plan in plans):
        raise InputError("a node runs on this machine, where its command and its files are", "--cluster")
    workers = workers if cluster else worker_count(workers, plans)
    if not watch:
        print_briefing(study.understood(), study.manifest)
    stop_on_signals()
    with contextlib.ExitStack() as closing:
        with contextlib.closing(Cluster(cluster, workers) if cluster else start_workers(workers)) as pool:
            pool.prepare(study.subjects)
            out = closing.enter_context(study.open(out, overwrite))
            try:
                study.run(pool, watch) if watch else _run_with_progress(study, pool, resumes or out)
            except (RunError, InputError, KeyboardInterrupt):
                if not study.concluded:
                    raise
        yield out


def _run_with_progress(study: "Study", pool: "Workers", out: Path) -> None:
    progress = _Progress(study.total)
    progress.log.print(f"If this is cut short, the same command with --out {shlex.quote(str(out))} resumes it.")
    with progress.bar:
        study.run(pool, progress, functools.partial(progress.log.print, soft_wrap=True))


def run_study(
    study: "Study",
    out: Path | None,
    overwrite: bool,
    workers: int | None,
    cluster: str | None,
    junit: Path | None = None,
) -> int:
    """Run it, write its report, print it, and return the exit status."""
    from robustrl_ros.runs.closing import print_failure

    check_junit(junit)
    with finished(study, out, overwrite, workers, cluster) as out:
        status = close(out, junit)
    print_failure(out)
    return status


def close_one_of_several(study: "Study", out: Path) -> None:
    """Write its report, and raise whatever cut it short."""
    from robustrl_ros.report.publishing import publish
    from robustrl_ros.results.summary import read_summary

    publish(out, study.manifest, read_summary(out))
    if study.manifest.status != "done":
        raise RunError(study.manifest.reason) if study.manifest.status == "failed" else KeyboardInterrupt


def close(out: Path, junit: Path | None = None) -> int:
    from robustrl_ros.report.publishing import publish
    from robustrl_ros.report.table import print_page
    from robustrl_ros.results import store
    from robustrl_ros.results.manifest import read_manifest
    from robustrl_ros.results.summary import read_summary

    summary = read_summary(out)
    print_page(publish(out, read_manifest(out), summary), out)
    if junit and junit.resolve() != (out / store.JUNIT).resolve():
        with writing(junit):
            shutil.copyfile(out / store.JUNIT, junit)
    return summary.exit_status
