"""Train the studies' methods, sweep them, and store the episodes: python benchmarks/findings/run.py FOLDER

The work goes to FOLDER, and the same command resumes it. A method that is stored already is left alone.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from designs import DATASET, SEEDS, STUDIES
from measures import STORED, archive_of

ROBUSTRL = Path(sys.executable).with_name("robustrl")


def settings(changes):
    return [word for key, value in changes.items() for word in ("--set", f"{key}={json.dumps(value)}")]


def robustrl(*words):
    if status := subprocess.run([ROBUSTRL, *map(str, words)], check=False).returncode:
        sys.exit(status)


def training(study, method, full):
    """The arguments of `robustrl train`, but for the seeds and the files."""
    own = STUDIES[study].methods[method]
    return [STUDIES[study].recipe, *settings({"method": method} | own.changes | (own.full if full else {}))]


def store(work, trained, archive):
    """The sweep's episodes and the training records. They hold no path of the machine that made them."""
    with tempfile.TemporaryDirectory() as folder:
        files = {name: trained.with_suffix(".sweep") / name for name in ("manifest.json", "episodes.csv")}
        for name, file in (files | {f"{x.parent.name}.json": x for x in trained.glob("seed-*/training.json")}).items():
            Path(folder, name).write_text(file.read_text("utf-8").replace(str(work), "runs"), "utf-8")
        made = shutil.make_archive(work / "stored", "xztar", folder, owner="root", group="root")
    archive.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(made, archive)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("only", nargs="*", metavar="STUDY[/METHOD]", help=f"of {', '.join(STUDIES)}; by default, all")
    parser.add_argument("--full", action="store_true", help="at RobustRLlib's size; it is stored in FOLDER/stored")
    parser.add_argument(
        "--again", action="store_true", help="also run those that are stored, and replace their episodes"
    )
    parser.add_argument("--cluster", metavar="ADDRESS", help="train and sweep on this Ray cluster")
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    work = given.folder.resolve()
    stored = work / "stored" if given.full else STORED
    every = [(study, method) for study in STUDIES for method in STUDIES[study].methods]
    for typed in set(given.only) - {*STUDIES, *map("/".join, every)}:
        parser.error(f"there is no {typed}; choose from {', '.join(map('/'.join, every))}")
    asked = [pair for pair in every if not given.only or {pair[0], "/".join(pair)} & {*given.only}]
    asked = [pair for pair in asked if given.again or not archive_of(stored, *pair).exists()]
    if not asked:
        print(f"Each method that you asked for is in {stored} already; --again would replace it")
    dataset, workers = work / "hopper_medium.hdf5", ["--workers", given.workers] * bool(given.workers)
    if any(study == "offline" for study, _ in asked) and not dataset.exists():
        robustrl("collect", *DATASET, "--out", dataset)
    jobs = {
        work / study / method: (training(study, method, given.full), dataset if study == "offline" else None)
        for study, method in asked
    }
    if given.cluster:
        from on_cluster import train_all

        train_all(given.cluster, jobs, SEEDS)
    for study, method in asked:
        words, data = jobs[out := work / study / method]
        robustrl(
            "train",
            *words,
            *settings({"seeds": [*range(SEEDS)]}),
            *["--dataset", data] * bool(data),
            "--out",
            out,
            *workers,
        )
        suite = STUDIES[study].suite_changes | {"policies": {method: {"checkpoints": f"{out}/seed-*"}}}
        where = ["--cluster", given.cluster] * bool(given.cluster)
        robustrl("sweep", STUDIES[study].suite, *settings(suite), "--out", out.with_suffix(".sweep"), *where, *workers)
        store(work, out, archive_of(stored, study, method))
    print(f"See the tables with: python {Path(__file__).with_name('page.py')}" + f" {stored}" * given.full)


if __name__ == "__main__":
    main()
