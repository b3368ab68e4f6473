"""Who runs the jobs: this process, or a process for each core."""

from __future__ import annotations

import contextlib
import json
import multiprocessing
import os
import signal
import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from ctypes import c_int

import psutil

from robustrl_ros.core.cores import all_cores, limit_cores
from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.engine.plan import Plan
from robustrl_ros.studies.execution.jobs import Job, run_in_worker
from robustrl_ros.studies.policy_under_test import PolicyUnderTest

ATTEMPTS = 4  # at a job whose worker dies
ENDING = 3.0  # s that a worker's own processes may take to follow it


class Workers:
    """Runs each job here. A subclass runs them elsewhere."""

    size = 1

    def __init__(self) -> None:
        self._waiting: list[Job] = []

    def prepare(self, subjects: Sequence[PolicyUnderTest]) -> None:
        """Hear of the subjects that jobs will name. Raises `InputError` if the workers could not load them."""

    def submit(self, job: Job) -> None:
        self._waiting.append(job)

    def collect(self) -> list[tuple[Job, str]]:
        """Wait for some of the submitted jobs, and give their answers as JSON."""
        job = self._waiting.pop(0)
        return [(job, json.dumps(job.run()))]

    def close(self) -> None:
        pass


def serve(cores: c_int | None = None) -> None:
    """Ctrl-C is the parent's to handle, and a worker must not outlive a parent that was killed."""
    limit_cores(lambda: 1 if cores is None else cores.value)
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def start_pool(size: int, cores: c_int | None = None) -> ProcessPoolExecutor:
    """`cores` is shared memory that says how many each worker may use now. Without it, each has one."""
    return ProcessPoolExecutor(size, multiprocessing.get_context("spawn"), serve, (cores,))


def kill_pool(pool: ProcessPoolExecutor) -> None:
    """A user's node ends by itself once its worker is gone, and is waited for."""
    started = []
    for process in list((pool._processes or {}).values()):  # `kill_workers` came with Python 3.14
        with contextlib.suppress(psutil.Error):
            started += psutil.Process(process.pid).children(recursive=True)
        process.kill()
    pool.shutdown(cancel_futures=True)
    psutil.wait_procs(started, timeout=ENDING)


class Processes(Workers):
    """Those that have a job share the cores of those that have none."""

    def __init__(self, size: int) -> None:
        self._cores = multiprocessing.RawValue(c_int, 1)
        self.size, self._pool = size, start_pool(size, self._cores)
        self._running: dict[Future[str], Job] = {}
        self._deaths = Counter[str]()

    def submit(self, job: Job) -> None:
        try:
            future = self._pool.submit(run_in_worker, job)
        except BrokenProcessPool:
            self._pool.shutdown()
            self._pool = start_pool(self.size, self._cores)
            future = self._pool.submit(run_in_worker, job)
        self._running[future] = job

    def collect(self) -> list[tuple[Job, str]]:
        answers = []
        self._cores.value = max(min(self.size, all_cores()) // len(self._running), 1)
        for future in wait(self._running, return_when=FIRST_COMPLETED).done:
            job = self._running.pop(future)
            try:
                answers.append((job, future.result()))
            except BrokenProcessPool:
                self._deaths[job.key] += 1
                if self._deaths[job.key] == ATTEMPTS:
                    policy = job.case.subject.scenario["policy"]
                    raise RunError(
                        f"a worker died {ATTEMPTS} times while running {policy}. If memory ran out, lower --workers"
                    ) from None
                self.submit(job)
        return answers

    def close(self) -> None:
        kill_pool(self._pool)


def worker_count(stated: int | None, plans: Sequence[Plan] = ()) -> int:
    """By default, one for each core that this process may use. A node in real time needs a core of its own too."""
    if any(plan.node and plan.node.options.domain for plan in plans):
        if (stated or 1) > 1:
            raise InputError("a node with a fixed `domain` runs one copy at a time", "--workers")
        return 1
    each = 2 if any(plan.node and plan.scenario.clock == "realtime" for plan in plans) else 1
    return stated or max(all_cores() // each, 1)


def start_workers(count: int | None = None) -> Workers:
    count = worker_count(count)
    limit_cores(lambda: 1)
    return Processes(count) if count > 1 else Workers()
