"""How far each attack moves the bundled landers' actions, on the same clean states and in the same ball.

python benchmarks/attack_strength.py
python benchmarks/attack_strength.py lunar_dqn    # or hopper_ppo: the return that each attack leaves, and `worst`
"""

import sys

import numpy as np

from robustrl_ros.core.chain import Chain
from robustrl_ros.core.frame import Frame
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.metrics.episodes import episodes_of
from robustrl_ros.policies.loading import describe_policy
from robustrl_ros.runs.worst_attack import settle_worst

EPSILON, STATE_EPISODES, RETURN_EPISODES = 0.05, 10, 40
# Its seed was not used to train an attacker or to choose its settings. The first attack is the one to beat.
HARM = {"seed": 7, "episodes": 100}
COMPARED = {
    "lunar_dqn": ({"severity": EPSILON}, ["random", "pgd", "pa_ad", "worst"]),
    "hopper_ppo": ({"severity": 0.075, "units": "normalised"}, ["damp", "robust_sarsa", "optimal", "pa_ad", "worst"]),
}


def runner_of(policy, attack="random", budget=None, **keys):
    shift = {"channel": "observation", "mode": "adversarial", "attack": attack, **(budget or {"severity": EPSILON})}
    task = f"gym:{describe_policy(policy).env}"
    return Runner.load(Scenario.build({"task": task, "policy": policy, "shifts": [shift], **keys}))


def shown(estimate):
    return "{mean:.0f} [{low:.0f}, {high:.0f}]".format(**estimate)


def print_harm(policy):
    (budget, attacks), first = COMPARED[policy], None
    for attack in attacks:
        runner = runner_of(policy, attack, budget, **HARM)
        specs, notes = settle_worst(runner)
        runner = runner.variant(shifts=specs)
        seeds = runner.plan.seeds(range(HARM["episodes"]))
        own = episodes_of(runner.plan, runner.episodes(runner.plan.shifted, seeds))
        first = first or own
        change = shown(own.change_from(first, "return"))
        print(f"{attack}: return {own['return'].mean():.0f}; less {attacks[0]}'s: {change}", *notes, sep="\n  ")


def moved(runner, states):
    """The share of discrete actions that change, or the mean distance that a continuous one moves."""
    now = np.zeros(len(states), dtype=np.int64)
    frame = Frame({"observation": states}, now, now)
    seen = Chain(runner.plan.shifts, runner.plan.interface, range(len(now)), waits=False).lockstep(frame, 0, now)
    clean, after = (runner.policy.act({**each.signals, "time": now}, {})["action"] for each in (frame, seen))
    if runner.plan.interface.actions["action"].kind == "discrete":
        return f"{(clean != after).mean():.1%}"
    return f"{np.linalg.norm(clean - after, axis=1).mean():.3f}"


def print_movement():
    for policy in ("lunar_dqn", "lunar_ppo", "lunar_sac", "hopper_ppo"):
        runner = runner_of(policy)
        returns = [row["return"] for row in runner.episodes(NOMINAL, runner.plan.seeds(range(RETURN_EPISODES)))]
        print(f"{policy}: clean return {np.mean(returns):.0f} over {RETURN_EPISODES} episodes", flush=True)
        if policy.startswith("lunar"):
            steps = runner.rollout(NOMINAL, runner.plan.seeds(range(STATE_EPISODES)))
            states = np.concatenate([step.sensors.signals["observation"] for step in steps])
            figures = [
                f"{a} {moved(runner_of(policy, a), states)}" for a in ("random", "fgsm", "pgd", "jsma", "blackbox")
            ]
            print(f"  on {len(states)} states at ε {EPSILON}: {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    print_harm(sys.argv[1]) if sys.argv[1:] else print_movement()
