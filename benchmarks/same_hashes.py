"""Whether the bundled scenarios give another commit's trajectories: python benchmarks/same_hashes.py [COMMIT]"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import ROBUSTRL, checked_out

from robustrl_ros.core.resources import shipped


def hashes(scenario, env=None):
    with tempfile.TemporaryDirectory() as out:
        command = [ROBUSTRL, "run", scenario, "--engine", "inprocess", "--set", "episodes=3", "--out", out]
        if subprocess.run(command, env=env, capture_output=True).returncode > 1:
            return None
        rows = csv.DictReader(Path(out, "episodes.csv").read_text().splitlines())
        return {(row["condition"], row["episode"]): row["trajectory_hash"] for row in rows}


with checked_out(*sys.argv[1:]) as env:
    for name in shipped("scenarios"):
        theirs = hashes(name, env)
        verdict = "it does not run there" if not theirs else "the same" if hashes(name) == theirs else "DIFFERENT"
        print(f"{name:24}{verdict}", flush=True)
