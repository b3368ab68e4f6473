"""Train a study's methods, sweep them, and store both here: python benchmarks/findings/run.py STUDY FOLDER

STUDY is hopper, lunar or drawer. The work goes to FOLDER, and the same command resumes it.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import robustrl_ros

HERE = Path(__file__).resolve().parent
KEPT = ("card.yaml", "model.zip", "vecnormalize.pkl", "policy.onnx", "training.json", "manifest.json", "episodes.csv")


class Study(NamedTuple):
    """A recipe and a suite have its name."""

    seeds: int
    methods: dict[str, dict]  # each with its changes to the recipe; the first is the base learner


def scaled(param, low=0.9, high=1.1, **where):
    return {"channel": "dynamics", "mode": "scale", "param": param, "severity": [low, high], **where}


# The ranges and options are RobustRLlib's. It trains no SAC on the lander, so there they are its grid's first quartile.
HOPPER_RANGES = [scaled("gravity"), scaled("size"), scaled("gear")]
LUNAR_RANGES = [scaled("gravity"), scaled("engine_power"), scaled("wind", 0, 10) | {"mode": "translate"}]
DRAWER_RANGES = [
    scaled("friction", 0.8, 1.25, bodies="fr3_*"),
    scaled("friction", 1, 1.5, bodies="handle"),
    scaled("mass", 0.8, 1.2, bodies=["drawer", "handle"]),
    scaled("kp"),
    scaled("kd"),
    scaled("damping", 0.5, 1.5, joints="drawer"),
    {"channel": "latency", "mode": "fixed", "param": "action_delay", "severity": ["0 steps", "2 steps"]},
]
STUDIES = {
    "hopper": Study(3, {
        "ppo": {},
        "dr_ppo": {"shifts": HOPPER_RANGES},
        "rarl": {"options": {"force": "5 N", "body": "foot"}},
        "atla": {},
        "atla_sa": {"options": {"kappa": 0.3, "inner_steps": 2}},
    }),
    "lunar": Study(3, {"sac": {}, "dr_sac": {"shifts": LUNAR_RANGES}}),
    "drawer": Study(3, {
        "ppo": {},
        "dr_ppo": {"shifts": DRAWER_RANGES},
        "lagrangian": {},
        "ramu": {},
        "spidr": {"shifts": DRAWER_RANGES},
    }),
}  # fmt: skip


def robustrl(command, name, changes, out):
    settings = [word for key, value in changes.items() for word in ("--set", f"{key}={json.dumps(value)}")]
    words = [Path(sys.executable).with_name("robustrl"), command, name, *settings, "--out", str(out)]
    if status := subprocess.run(words, check=False).returncode:
        sys.exit(status)


def store(work, name):
    """The records name files from the repository's root, so that they hold nothing of the machine that made them."""
    places = {work: f"benchmarks/findings/{name}", HERE.parent.parent: ".", Path(robustrl_ros.__file__).parents[1]: "."}
    shutil.rmtree(HERE / name, ignore_errors=True)
    for file in [file for kept in KEPT for file in work.rglob(kept)]:
        (copy := HERE / name / file.relative_to(work)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
        for place, relative in places.items() if file.suffix == ".json" else ():
            copy.write_text(copy.read_text("utf-8").replace(str(place), relative), "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("folder", type=Path)
    given = parser.parse_args()
    study, work = STUDIES[given.study], given.folder.resolve() / given.study
    if work.is_relative_to(HERE):
        parser.error(f"the results are stored in {HERE}; work in another folder")
    policies, base = {}, next(iter(study.methods))
    for method, changes in study.methods.items():
        robustrl("train", given.study, {"method": method, "seeds": list(range(study.seeds)), **changes}, work / method)
        policies[method] = {"checkpoints": f"{work / method}/seed-*"} | ({"base": base} if method != base else {})
    robustrl("sweep", given.study, {"policies": policies}, work / "sweep")
    store(work, given.study)


if __name__ == "__main__":
    main()
