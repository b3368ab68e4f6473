"""`margins` in CPU time, beside release 0.1.0: python benchmarks/margins.py POLICY...

The release runs on one core. Meanwhile this one runs on another, with a new seed each time, so load affects both. It
fails if a bracket does not overlap the release's.
"""

import itertools
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import ROBUSTRL, checked_out, report

AXES = [f"--axis={name}" for name in ("action_delay", "obs_delay", "mass", "friction", "push", "joint_noise")]
UPRIGHT = ["--metric", "upright"]  # which is what success meant in the release


class Run:
    def __init__(self, out, policy, *flags, env=None):
        self.out, self.seconds = out, None
        command = [ROBUSTRL, "margins", "g1_walk", "--set", f"policy={policy}", *AXES, "--workers", "1", "--out", out]
        self._process = subprocess.Popen(
            [*command, *flags], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )

    def ended(self, wait=True):
        if self.seconds is None:
            pid, status, usage = os.wait4(self._process.pid, 0 if wait else os.WNOHANG)
            if pid:
                assert status == 0, f"the run in {self.out} failed"
                self.seconds, self._process.returncode = usage.ru_utime + usage.ru_stime, 0
        return self.seconds is not None

    def margins(self):
        return json.loads((self.out / "summary.json").read_text())["margins"]

    def brackets(self):
        """By axis, in grid steps from neutral."""

        def place(own, key, missing):
            share = None if own[key] is None else (own[key] - own["neutral"]) / (own["end"] - own["neutral"])
            return missing if share is None else round(40 * share)

        return {name: (place(own, "holds", -1), place(own, "fails", math.inf)) for name, own in self.margins().items()}

    def show(self, name):
        episodes = sum(own["episodes"] for own in self.margins().values())
        widths = [fails - holds for holds, fails in self.brackets().values() if fails < math.inf]
        ends = "; ".join(f"{axis} {own['holds']} to {own['fails']}" for axis, own in self.margins().items())
        print(f"  {name}: {self.seconds:.0f} s, {episodes} episodes, {statistics.mean(widths):.1f} steps wide. {ends}")


def beside_the_release(policy, folder, env):
    release, full, quick = Run(folder / "release", policy, env=env), [], []
    for seed in itertools.takewhile(lambda _: not release.ended(wait=False), itertools.count()):
        for runs, flags in ((full, []), (quick, ["--quick"])):
            runs.append(Run(folder / f"{seed}{flags}", policy, *UPRIGHT, "--set", f"seed={seed}", *flags))
            runs[-1].ended()
    release.show("0.1.0")
    for seed, run in enumerate(full):
        run.show(f"seed {seed}")
    for name, runs, target in (("margins", full, 0.25), ("--quick", quick, 0.1)):
        seconds = [run.seconds for run in runs]
        report(f"{policy}: {name} over 0.1.0's CPU time", seconds, [release.seconds] * len(runs), f"{target} or less")
    pairs = [(own, release.brackets()[axis]) for run in full for axis, own in run.brackets().items()]
    return all(max(ours[0], theirs[0]) < min(ours[1], theirs[1]) for ours, theirs in pairs)


if __name__ == "__main__":
    with checked_out() as env:
        for policy in sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                assert beside_the_release(Path(policy).resolve(), Path(folder), env), "a bracket does not overlap"
            print("Every bracket overlaps the release's.", flush=True)
