"""Each bundled scenario gives the episodes that it gave when `trajectories/` was recorded.

Where a change is meant, run this file as a script to record them again, and say so in CHANGELOG.md.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from released_figures import RECORDING_MACHINE, assert_as_recorded, machine
from released_programs import HERE, command, episodes

RECORD = HERE / "trajectories"
# Short, so that a difference in the last bit has little time to grow.
SHORTENED = {
    "franka_drawer": "duration=1s",
    "franka_l1": "duration=0.5s",
    "franka_l2": "duration=0.3s",
    "franka_l3": "duration=0.3s",
    "franka_pick": "duration=1s",
    "franka_reach": "duration=0.5s",
    "franka_vla": "duration=0.5s",
    "g1_attack": "duration=0.4s",
    "g1_delay": "duration=1s",
    "g1_demo": "duration=2.5s",
    "g1_l1": "duration=0.5s",
    "g1_l2": "duration=0.3s",
    "g1_l3": "duration=0.3s",
    "g1_walk": "duration=1.5s",
    "hopper_attack": "max_steps=6",
    "lunar_attack": "max_steps=15",
}
# An attack follows the sign of a gradient, and a shove can end in a fall: 1e-7 rad at the start moves figures by 25 %.
CHAOTIC = ("g1_attack", "g1_demo", "hopper_attack", "lunar_attack")
PRETRAINED = """
import mujoco
from huggingface_hub import hf_hub_download

mujoco.GLContext(8, 8).make_current()
for name in ("facebook/dinov2-small", "sentence-transformers/all-MiniLM-L6-v2"):
    hf_hub_download(name, "model.safetensors", local_files_only=True)
"""


def run(name, folder):
    short = ["--set", "episodes=2", "--set", f"task_options.{SHORTENED[name]}"]
    # Two episodes cannot show that a requirement is met, which is status 1.
    command(folder, "run", name, "--engine", "inprocess", *short, "--out", name, status=(0, 1), HF_HUB_OFFLINE="1")
    return folder / name


def recorded(name):
    with (RECORD / f"{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", [name for name in SHORTENED if name != "franka_vla"])
def test_a_bundled_scenario_gives_its_recorded_episodes(name, tmp_path):
    assert_as_recorded(episodes(run(name, tmp_path)), recorded(name), name in CHAOTIC)


@pytest.mark.slow
def test_the_bundled_vla_gives_its_recorded_episodes(tmp_path):
    probe = subprocess.run(
        [sys.executable, "-c", PRETRAINED], env={"MUJOCO_GL": "egl"} | os.environ, capture_output=True, text=True
    )
    if probe.returncode:
        pytest.skip(f"needs OpenGL, and its two pretrained models in the cache: {probe.stderr.splitlines()[-1]}")
    assert_as_recorded(episodes(run("franka_vla", tmp_path)), recorded("franka_vla"))


if __name__ == "__main__":
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    RECORD.mkdir(exist_ok=True)
    RECORDING_MACHINE.write_text(json.dumps(machine(), indent=2) + "\n")
    with tempfile.TemporaryDirectory() as scratch:
        for scenario in SHORTENED:
            shutil.copy(run(scenario, Path(scratch)) / "episodes.csv", RECORD / f"{scenario}.csv")
