"""`search` against random search with as many episodes: python benchmarks/beside_random_search.py FOLDER

FOLDER keeps the runs, so that it resumes. Both share one set of margins, and confirm a failure in the same way.
"""

import statistics
import sys
from pathlib import Path

import numpy as np

from robustrl_ros.runs.preparation import load_runner
from robustrl_ros.studies.execution.workers import start_workers
from robustrl_ros.studies.margins.batching import SMALL_BATCH
from robustrl_ros.studies.margins.study import Margins
from robustrl_ros.studies.search import Search

ENVELOPE = ["action_delay=80ms", "obs_delay=80ms", "mass=1.5", "friction=0.3", "push=1", "joint_noise=0.1"]
TRIES, CONFIRMING = 5, 24  # the episodes that random search keeps back, to confirm with


class RandomSearch(Search):
    """Uniform in the envelope. It spends nothing on a draw that is harsher than a failure that it has already."""

    budget: int

    def find(self):
        random, failing, spent = np.random.default_rng(self.seed), [], 0
        for _ in range(1_000_000):
            point = {name: own.severity_axis.between(own.end, random.random()) for name, own in self.envelope.items()}
            if not failing or self.mildness(point) < self.mildness(failing[-1]):
                if (yield from self.look(point, SMALL_BATCH)).failures >= self.plain:
                    failing.append(point)
                if (spent := spent + SMALL_BATCH) >= self.budget - CONFIRMING:
                    break
        for point in reversed(failing):  # it may overspend here, which is to its gain
            if (yield from self.confirm(point)):
                return


def main():
    folder, workers = Path(sys.argv[1]), start_workers()

    def run(study, name):
        with study.open(folder / name):
            return study.run(workers).as_json()

    def runner(seed):
        return load_runner("g1_walk", ["task_options.duration=4s", f"seed={seed}"])

    axes = ["action_delay", "obs_delay", "mass_up", "friction", "push", "joint_noise"]
    margins = run(Margins(runner(0), axes, metric="upright"), "margins")["margins"]
    print({name: own["holds"] for name, own in margins.items()}, flush=True)
    mildness = {"search": [], "random": []}
    for attempt in range(TRIES):
        ours, theirs = (
            kind(runner(100 * (attempt + 1)), ENVELOPE, folder / "margins", metric="upright")
            for kind in (Search, RandomSearch)
        )
        for name, study in (("search", ours), ("random", theirs)):
            summary = run(study, f"{name}-{attempt}")
            found, theirs.budget = (
                summary["found"] or {"mildness": np.inf, "components": {}},
                summary["search_episodes"],
            )
            mildness[name].append(found["mildness"])
            values = {axis: round(own["value"], 3) for axis, own in found["components"].items()}
            print(f"{name}: {found['mildness']:.2f} in {summary['search_episodes']} episodes, at {values}", flush=True)
    print({name: round(statistics.median(each), 2) for name, each in mildness.items()})
    workers.close()


if __name__ == "__main__":
    main()
