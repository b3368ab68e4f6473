"""How far each attack moves the bundled landers' actions, on the same clean states and in the same ball.

python benchmarks/attack_strength.py
"""

import numpy as np

from robustrl_ros.core.chain import Chain
from robustrl_ros.core.frame import Frame
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.policies.loading import describe_policy

EPSILON, STATE_EPISODES, RETURN_EPISODES = 0.05, 10, 40


def runner_of(policy, attack="random"):
    shift = {"channel": "observation", "mode": "adversarial", "severity": EPSILON, "attack": attack}
    return Runner.load(
        Scenario.build({"task": f"gym:{describe_policy(policy).env}", "policy": policy, "shifts": [shift]})
    )


def moved(runner, states):
    """The share of discrete actions that change, or the mean distance that a continuous one moves."""
    now = np.zeros(len(states), dtype=np.int64)
    frame = Frame({"observation": states}, now, now)
    seen = Chain(runner.plan.shifts, runner.plan.interface, range(len(now)), waits=False).lockstep(frame, 0, now)
    clean, after = (runner.policy.act({**each.signals, "time": now}, {})["action"] for each in (frame, seen))
    if runner.plan.interface.actions["action"].kind == "discrete":
        return f"{(clean != after).mean():.1%}"
    return f"{np.linalg.norm(clean - after, axis=1).mean():.3f}"


if __name__ == "__main__":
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
