"""Running many lines of work at once, each of which decides its next jobs from its own answers."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from robustrl_ros.studies.execution.jobs import Job
from robustrl_ros.studies.execution.journal import Journal
from robustrl_ros.studies.execution.workers import Workers

_T = TypeVar("_T")
JobGenerator: TypeAlias = Generator[Sequence[Job], None, _T]
"""Yields jobs, and goes on once the journal holds their answers. So its outcome does not depend on the workers."""


@dataclass(eq=False)
class _Active:
    index: int
    generator: JobGenerator[Any]
    awaited: int = 0


def drive(
    generators: Iterable[JobGenerator[_T]], workers: Workers, journal: Journal, done: Callable[[Job, bool], None]
) -> list[_T]:
    """What each generator returns. `done` hears of each job asked for, and whether it had to be run."""
    fresh, outcomes = (_Active(*each) for each in enumerate(generators)), {}
    ready, queue = deque[_Active](), deque[Job]()
    askers: dict[str, list[_Active]] = {}  # by job, for those queued or running. Identical jobs run once

    def advance(active: _Active) -> None:
        try:
            while not active.awaited:
                for job in next(active.generator):
                    if job.key in journal:
                        done(job, False)
                        continue
                    if job.key not in askers:
                        queue.append(job)
                    askers.setdefault(job.key, []).append(active)
                    active.awaited += 1
        except StopIteration as end:
            outcomes[active.index] = end.value

    while True:
        while len(askers) - len(queue) <= workers.size:  # one job more than workers, so that none waits for us
            if queue:
                workers.submit(queue.popleft())
            elif active := ready.popleft() if ready else next(fresh, None):
                advance(active)
            else:
                break
        if not askers:
            return [outcomes[index] for index in range(len(outcomes))]
        for job, answer in workers.collect():
            journal.add(job, answer)
            for rank, active in enumerate(askers.pop(job.key)):
                done(job, rank == 0)
                active.awaited -= 1
                if not active.awaited:
                    ready.append(active)


def together(generators: Sequence[JobGenerator[_T]]) -> JobGenerator[list[_T]]:
    """One generator that takes several side by side, and returns what each does."""
    outcomes: dict[int, _T] = {}
    while len(outcomes) < len(generators):
        jobs: list[Job] = []
        for index, generator in enumerate(generators):
            if index not in outcomes:
                try:
                    jobs += next(generator)
                except StopIteration as end:
                    outcomes[index] = end.value
        yield jobs
    return [outcomes[index] for index in range(len(generators))]
