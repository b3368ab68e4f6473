"""Training seeds as Ray tasks. The nodes share no disk with us, so a seed's folder travels there and back.

A task ends at the first checkpoint after `seconds`, and the next goes on from it. So a lost node, or an interrupted
command, loses little.
"""

import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

SECONDS = 1800


def _progress(folder):
    record = json.loads((folder / "training.json").read_bytes()) if (folder / "training.json").exists() else {}
    return record.get("steps", 0), record.get("status")


def _packed(folder):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        archive.add(folder, ".")
    return packed.getvalue()


def _unpack(packed, folder):
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        archive.extractall(folder, filter="data")


def _train_awhile(words, packed, dataset, seconds):
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as errors:
        _unpack(packed, folder := Path(scratch, "run"))
        if dataset:
            Path(scratch, dataset[0]).write_bytes(dataset[1])
            words = [*words, "--dataset", dataset[0]]
        command = [Path(sys.executable).with_name("robustrl"), "train", *words, "--out", folder]
        with subprocess.Popen(command, cwd=scratch, stdout=subprocess.DEVNULL, stderr=errors) as process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(seconds)
            reached = _progress(folder)
            while process.poll() is None and _progress(folder)[0] == reached[0]:
                time.sleep(0.2)
            failed = process.poll()
            process.terminate()
        errors.seek(0)
        return errors.read() if failed else "", _packed(folder)


def train_all(address, jobs, seeds, seconds=SECONDS):
    """`jobs` has, for each method's folder, the arguments of `robustrl train` and its dataset, if any."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("RAY_AUTH_MODE", "token")
    import ray

    ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])  # the nodes have robustrl_ros, but not this file
    ray.init(address, logging_level="ERROR")
    task, running = ray.remote(num_cpus=1)(_train_awhile), {}
    datasets = {path: path and ray.put((path.name, path.read_bytes())) for path in {own for _, own in jobs.values()}}

    def submit(out, seed):
        (folder := out / f"seed-{seed}").mkdir(parents=True, exist_ok=True)
        if _progress(folder)[1] != "done":
            words, dataset = jobs[out]
            running[task.remote([*words, "--set", f"seed={seed}"], _packed(folder), datasets[dataset], seconds)] = (
                out,
                seed,
            )

    try:
        for out in jobs:
            for seed in range(seeds):
                submit(out, seed)
        while running:
            (ready,), _ = ray.wait(list(running))
            (out, seed), (error, packed) = running.pop(ready), ray.get(ready)
            if error:
                sys.exit(f"{out.name}, seed {seed}: {error}")
            _unpack(packed, arrived := out / f".seed-{seed}")
            shutil.rmtree(folder := out / f"seed-{seed}")
            arrived.rename(folder)
            print(f"{out.parent.name}/{out.name}, seed {seed}: step {_progress(folder)[0]:,}", flush=True)
            submit(out, seed)
    finally:
        ray.shutdown()
