"""The memory that training takes for a dataset of ten million steps, over the size of its arrays.

python benchmarks/dataset_memory.py
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np

STEPS, EPISODE = 10_000_000, 1000
MEASURE = """
import resource, sys
from robustrl_ros.training.methods import load_trainer
for dataset in sys.argv[1:]:  # the first is tiny, and loads the libraries
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    load_trainer({"method": "iql", "dataset": dataset, "task": "gym:Hopper-v5", "steps": 1})
print(1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before))
"""
WRITE = "import sys; sys.path.insert(0, sys.argv[1]); from dataset_memory import write; write(*sys.argv[2:])"


def write(path, steps, with_next):
    random, steps = np.random.default_rng(0), int(steps)
    seen = 4 * random.random((steps + 1, 11), np.float32) - 2
    arrays = {"observations": seen[:-1], "actions": random.random((steps, 3), np.float32), "rewards": seen[1:, 0]}
    arrays |= {"terminals": np.zeros(steps, bool), "timeouts": np.arange(1, steps + 1) % EPISODE == 0}
    arrays |= {"next_observations": seen[1:]} if with_next else {}
    if path.endswith(".npz"):
        np.savez(path, **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)


if __name__ == "__main__":
    for name in ("data.hdf5", "data.npz"):
        for with_next in ("yes", ""):
            with tempfile.TemporaryDirectory() as folder:
                write(tiny := f"{folder}/tiny.npz", EPISODE, with_next)
                # Apart, since a child starts with its parent's peak.
                subprocess.run(
                    [
                        sys.executable,
                        "-c",
                        WRITE,
                        Path(__file__).parent,
                        path := Path(folder, name),
                        str(STEPS),
                        with_next,
                    ],
                    check=True,
                )
                peak = int(subprocess.check_output([sys.executable, "-c", MEASURE, tiny, path]))
                size, kind = path.stat().st_size, "with" if with_next else "without"
            print(f"{name}, {kind} next observations: {size / 1e6:.0f} MB, peak {peak / size:.2f} times (target 2)")
