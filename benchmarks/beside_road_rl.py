"""Speed and attack strength beside road-rl 0.0.2, on the same checkpoints and one core.

pip install road-rl==0.0.2
python benchmarks/beside_road_rl.py speed
python benchmarks/beside_road_rl.py strength
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path

from robustrl_ros.engine.runner import Runner

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import gymnasium
import numpy as np
import stable_baselines3
import torch

from robustrl_ros.core.resources import shipped
from robustrl_ros.core.seeds import episode_seed
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.metrics.intervals import mean_interval
from robustrl_ros.metrics.requirements import Threshold
from robustrl_ros.policies.loading import describe_policy
from robustrl_ros.runs.worst_attack import settle_worst

try:
    from road_rl.attacks.fgsm import FGSMAttack
    from road_rl.attacks.jsma import JSMAAttack
    from road_rl.attacks.pgd import PGDAttack
    from road_rl.eval.episode_runner import run_episode
    from road_rl.policies import sb3_policy
except ImportError as error:
    sys.exit(f"this needs the peer: pip install road-rl==0.0.2 ({error})")


def theirs(name, attack, seeds, given):
    """Its episodes, and the CPU seconds that they took once the checkpoint was loaded."""
    source = describe_policy(name)
    if source.statistics is not None:
        sys.exit(f"{name} normalises its observations, which road-rl would not")
    kind = source.algorithm.upper()
    model = getattr(stable_baselines3, kind).load(shipped("policies")[name] / "model.zip", device="cpu")
    policy, env = getattr(sb3_policy, f"SB3{kind}Policy")(model), gymnasium.make(source.env)
    torch.manual_seed(0)
    start = time.process_time()
    episodes = [
        run_episode(env, policy, attack=attack, epsilon=given.eps, seed=seed, max_steps=given.max_steps)
        for seed in seeds
    ]
    return episodes, time.process_time() - start


def runner_for(name, attack, given):
    shift = {"channel": "observation", "mode": "adversarial", "severity": given.eps, "norm": given.norm}
    task = {"task": f"gym:{describe_policy(name).env}", "task_options": {"max_steps": given.max_steps}}
    shifts = [shift | {"attack": attack}] if attack else []
    return Runner.load(Scenario.build(task | {"policy": name, "shifts": shifts, "episodes": given.episodes}))


def speed(given):
    print(f"Steps a CPU-second. Ours: {given.episodes} episodes as one batch, making their environments included.")
    for name in given.policies:
        for attack, peer, count in ((None, None, 12), ("pgd", PGDAttack(steps=10, norm=given.norm), 2)):
            runner = runner_for(name, attack, given)
            seeds = runner.plan.seeds(range(given.episodes))
            _ = runner.policy
            start = time.process_time()
            ours = sum(row["steps"] for row in runner.episodes(runner.plan.shifted, seeds)) / (
                time.process_time() - start
            )
            episodes, seconds = theirs(name, peer, seeds[:count], given)
            rate = sum(episode.length for episode in episodes) / seconds
            print(f"{name} {attack or 'no attack'}: {ours:.0f} against {rate:.0f}, {ours / rate:.1f} times", flush=True)


def peer_returns(name, label, attack, given):
    kept = json.loads(given.keep.read_text()) if given.keep and given.keep.exists() else {}
    key = f"{name} {label} {given.norm} {given.eps} {given.max_steps} {given.episodes}"
    if key not in kept:
        seeds = [episode_seed(0, episode) for episode in range(given.episodes)]
        kept[key] = [episode.return_ for episode in theirs(name, attack, seeds, given)[0]]
        if given.keep:
            given.keep.write_text(json.dumps(kept))
    return np.array(kept[key])


def strength(given):
    attacks = {
        "none": None,
        "fgsm": FGSMAttack(norm=given.norm),
        "pgd": PGDAttack(steps=10, norm=given.norm),
        "jsma": JSMAAttack(steps=10, top_k=2, norm=given.norm),
    }
    peers = {
        name: {k: peer_returns(name, k, attack, given) for k, attack in attacks.items()} for name in given.policies
    }
    weaker = False
    for name, returns in peers.items():
        runner = runner_for(name, "worst", given)
        chosen, notes = settle_worst(runner, judged={"return": Threshold(">=", 0)})
        attacked = runner.variant(shifts=chosen)
        ours = np.array(
            [
                row["return"]
                for row in attacked.episodes(attacked.plan.shifted, runner.plan.seeds(range(given.episodes)))
            ]
        )
        print(f"{name}: worst leaves {ours.mean():.0f}", *notes, sep="\n  ")
        for label, peer in returns.items():
            change = mean_interval((ours - peer).tolist())
            weaker |= change["low"] > 0
            interval = "{mean:+.0f} [{low:+.0f}, {high:+.0f}]".format(**change)
            print(f"  road-rl {label} leaves {peer.mean():.0f}; worst less that, paired: {interval}", flush=True)
    sys.exit("worst is significantly weaker than an attack of road-rl's" if weaker else 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["speed", "strength"])
    parser.add_argument("--policies", nargs="+", default=["lunar_dqn", "lunar_ppo", "lunar_sac"])
    parser.add_argument("--episodes", type=int, help="default 120 for speed, the paper's number, and 20 for strength")
    parser.add_argument("--max-steps", type=int, default=200, help="for both sides; the default is road-rl's")
    parser.add_argument("--eps", type=float, default=0.05)
    parser.add_argument("--norm", choices=["linf", "l2"], default="linf")
    parser.add_argument("--keep", type=Path, help="a JSON file in which road-rl's returns are kept between runs")
    arguments = parser.parse_args()
    arguments.episodes = arguments.episodes or {"speed": 120, "strength": 20}[arguments.what]
    torch.set_num_threads(1)
    {"speed": speed, "strength": strength}[arguments.what](arguments)
