"""The least budgets at which an attacker and random noise topple a G1 policy, and what each defense restores.

python benchmarks/topple_g1.py POLICY thresholds
python benchmarks/topple_g1.py POLICY defenses --epsilon 0.2
"""

import argparse
import os

from robustrl_ros.engine.runner import Runner

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from robustrl_ros.core.seeds import Purpose
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.scenario import Scenario

EPISODES, SELECTION_EPISODES = 20, 6
DEFENSES = [
    "smoothing", "median_smoothing", "low_pass", "kalman", "gaussian_noise", "feature_squeeze", "outlier_clip",
    "adversarial_detector", "randomised_smoothing", "action_low_pass", "rate_limit",
]  # fmt: skip
ATTACKERS = [{"attack": "damp"}, {"attack": "damp", "adaptive": False}, {"attack": "fgsm"}]


def runner_of(policy, epsilon, options, defenses=(), calibration=None):
    shift = {"channel": "observation", "mode": "adversarial", "severity": epsilon, **options}
    keys = {"task": "g1/walk", "task_options": {"command": [0.5, 0, 0], "duration": 10}, "policy": policy}
    return Runner.load(Scenario.build(keys | {"shifts": [shift], "defenses": list(defenses)}), calibration)


def run(runner, count=EPISODES, purpose=Purpose.REPORTING, condition=None):
    """The falls, and the mean seconds upright."""
    rows = runner.episodes(condition or runner.plan.conditions[-1], runner.plan.seeds(range(count), purpose))
    return sum(row["terminated"] for row in rows), np.mean([row["steps"] for row in rows]) * runner.plan.interface.dt


def thresholds(policy, attacks):
    """Downwards in steps of a tenth, since an episode that falls is short."""
    for attack, epsilon in attacks:
        while True:
            falls, seconds = run(runner_of(policy, epsilon, {"attack": attack}))
            budget = f"{0.1 * epsilon:.4f} rad, {epsilon:.3f} rad/s"
            print(f"{attack:8} ε {epsilon:.3f} ({budget}): {falls} of {EPISODES} fall, {seconds:.1f} s up", flush=True)
            if 2 * falls < EPISODES or epsilon < 0.01:
                break
            epsilon = round(0.9 * epsilon, 3)


def defenses(policy, epsilon, names):
    """Each defense meets the attackers in turn on selection seeds, until one fells it every time."""
    calibration, results = runner_of(policy, epsilon, {"attack": "random"}).clean_episodes(), []
    for name in names:
        trials = []
        for options in ATTACKERS:
            runner = runner_of(policy, epsilon, options, [name], calibration)
            falls, seconds = run(runner, SELECTION_EPISODES, Purpose.SELECTION)
            print(f"{name:22} {options}: {falls} of {SELECTION_EPISODES} fall, {seconds:.1f} s up", flush=True)
            trials.append((seconds, name, options, runner))
            if falls == SELECTION_EPISODES:
                break
        results.append(min(trials, key=lambda trial: trial[0]))
    _, name, options, runner = max(results, key=lambda trial: trial[0])
    for label, condition in ((f"under {options}", None), ("with no attack", NOMINAL)):
        falls, seconds = run(runner, condition=condition)
        print(f"best is {name}; {label}: {falls} of {EPISODES} fall, {seconds:.1f} s up", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("policy")
    parser.add_argument("what", choices=["thresholds", "defenses"])
    parser.add_argument("--epsilon", type=float, default=0.2, help="the attacker's first budget")
    parser.add_argument("--noise", type=float, default=1.2, help="the first budget of random noise")
    parser.add_argument("--defenses", nargs="+", default=DEFENSES)
    given = parser.parse_args()
    if given.what == "thresholds":
        thresholds(given.policy, [("damp", given.epsilon), ("random", given.noise)])
    else:
        defenses(given.policy, given.epsilon, given.defenses)
