"""IQL and TD3+BC beside d3rlpy's, on the same data, networks, updates and episodes, and on one core.

d3rlpy pins an old Gymnasium, so it gets an environment of its own:

python -m venv peer && peer/bin/pip install d3rlpy==2.8.1
robustrl collect hopper_medium --steps 1000000 --batch 128 --actions applied --out hopper_medium.hdf5
python benchmarks/beside_d3rlpy.py peer/bin/python hopper_medium.hdf5 FOLDER

The same command resumes. The two take turns, so that load affects both.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"

METHODS, EPISODES = ("iql", "td3_bc"), 50


def train_peer(method, dataset, updates, seed, out):
    """This runs in d3rlpy's environment, with the settings of its own reproduction scripts."""
    import d3rlpy
    import h5py
    import torch

    d3rlpy.seed(int(seed))
    with h5py.File(dataset) as file:
        data = d3rlpy.dataset.MDPDataset(
            *(file[key][()] for key in ("observations", "actions", "rewards", "terminals", "timeouts"))
        )
    shared = {"batch_size": 256, "observation_scaler": d3rlpy.preprocessing.StandardObservationScaler()}
    if method == "iql":
        falling = d3rlpy.optimizers.AdamFactory(
            lr_scheduler_factory=d3rlpy.optimizers.CosineAnnealingLRFactory(int(updates))
        )
        scaler = d3rlpy.preprocessing.ReturnBasedRewardScaler(multiplier=1000.0)
        learner = d3rlpy.algos.IQLConfig(actor_optim_factory=falling, reward_scaler=scaler, **shared).create()
    else:
        learner = d3rlpy.algos.TD3PlusBCConfig(**shared).create()
    began = []
    learner.fit(
        data, int(updates), int(updates), logger_adapter=d3rlpy.logging.NoopAdapterFactory(), show_progress=False,
        callback=lambda *_: began.append(time.process_time()) if not began else None,
    )  # fmt: skip
    seconds = time.process_time() - began[0]  # from its first update, so that fitting its scalers does not count
    with torch.no_grad():
        learner.save_policy(f"{out}/policy.pt")
    Path(out, "card.yaml").write_text("format: 1\ncheckpoint: policy.pt\nstatistics: none\nrescale_actions: false\n")
    Path(out, "training.json").write_text(json.dumps({"cpu_seconds": seconds}))


def main():
    import numpy as np

    from robustrl_ros.engine.plan import NOMINAL
    from robustrl_ros.engine.runner import Runner
    from robustrl_ros.engine.scenario import Scenario
    from robustrl_ros.studies.sweep.scores import known_range, normalised
    from robustrl_ros.training.methods import load_trainer
    from robustrl_ros.training.offline.dataset_files import read_dataset

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peer", help="the Python that has d3rlpy")
    parser.add_argument("dataset", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--updates", type=int, default=15_000)
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    data = read_dataset(given.dataset)
    task, behaviour = data.origin.task, data.episodes()[1].mean()

    def outcome(folder):
        runner = Runner.load(Scenario.build({"task": task, "policy": str(folder.resolve())}))
        returns = [row["return"] for row in runner.episodes(NOMINAL, range(EPISODES))]
        score, data_score = normalised(np.array([np.mean(returns), behaviour]), known_range(runner.plan))
        return score, json.loads((folder / "training.json").read_text())["cpu_seconds"], data_score

    for method in METHODS:
        results = []
        for seed in range(given.seeds):
            ours, theirs = (given.folder / f"{method}-{who}-{seed}" for who in ("ours", "d3rlpy"))
            recipe = {"method": method, "dataset": str(given.dataset), "steps": given.updates, "seed": seed}
            load_trainer(recipe).train(ours, lambda line: None)
            if not (theirs / "training.json").exists():
                theirs.mkdir(exist_ok=True)
                words = [given.peer, __file__, "--peer", method, given.dataset, given.updates, seed, theirs]
                subprocess.run([*map(str, words)], check=True, stdout=subprocess.DEVNULL)
            results.append([outcome(ours), outcome(theirs)])
        (score, seconds, data_score), (their_score, their_seconds, _) = np.transpose(results, (1, 2, 0))
        ratios = their_seconds / seconds
        print(f"{method}: the data score {data_score[0]:.1f}; ours {score.mean():.1f} {score.round(1)}; ", end="")
        print(f"d3rlpy's {their_score.mean():.1f} {their_score.round(1)}")
        print("  updates a CPU-second:", *(round(given.updates / x.mean()) for x in (seconds, their_seconds)))
        print(
            f"  speed over d3rlpy's: {np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f}; target 2)",
            flush=True,
        )


if __name__ == "__main__":
    train_peer(*sys.argv[2:]) if sys.argv[1:2] == ["--peer"] else main()
