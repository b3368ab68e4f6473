"""Tables in docs/measurements.md: python benchmarks/robots.py g1|franka TABLE..."""

import argparse

from robustrl_ros.engine.levels import load_levels
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.metrics.episodes import episodes_of

AXES = load_levels("franka").axes
ROBOTS = {
    "g1": {"task": "g1/walk", "policy": "g1_walk"},
    "franka": {"task": "franka/drawer", "policy": "franka_drawer"},
}
DELAYS = ("3 steps", "4 steps", "80 ms", "120 ms", "200 ms")
GRID = {
    "robot_friction": (0.4, 1.8), "handle_friction": (0.5, 2), "cabinet_mass": (0.6, 1.4), "kp": (0.75, 1.25),
    "kd": (0.75, 1.25), "drawer_damping": (0.25, 2),
}  # fmt: skip
COUNTED = ("upright", "reflex", "within_budget")
TABLES = {
    "nominal": {
        f"`{policy}` on `franka/{task}`": {"task": f"franka/{task}", "policy": policy, "episodes": 100}
        for task, policy in (("drawer", "franka_drawer"), ("reach", "franka_reach"), ("pick", "expert"))
    },
    "levels": {"Nominal": {}} | {level: {"level": level} for level in ("L1", "L2", "L3")},
    "delays": {delay: {"shifts": [AXES["action_delay"].at(delay)]} for delay in DELAYS},
    "grid": {f"{axis} ×{x}": {"shifts": [AXES[axis].at(x)]} for axis, rungs in GRID.items() for x in rungs},
}


def measure(keys: dict) -> list[str]:
    runner = Runner.load(Scenario.build({"episodes": 20} | keys))
    rows = runner.episodes(runner.plan.conditions[-1], runner.plan.seeds(range(runner.plan.scenario.episodes)))
    own = episodes_of(runner.plan, rows)
    return [
        "{mean:.0%} ({low:.0%} to {high:.0%})".format(**own.estimate("success")).replace("%", " %"),
        "{mean:.2f} ({low:.2f} to {high:.2f})".format(**own.estimate("return")),
        *(f"{own[name].sum():.0f} of {len(rows)}" if name in own else "" for name in COUNTED),
        f"{own['peak_joint_speed'].max():.2f}" if "peak_joint_speed" in own else "",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("robot", choices=list(ROBOTS))
    parser.add_argument("tables", nargs="+", choices=list(TABLES))
    arguments = parser.parse_args()
    if arguments.robot == "g1" and not set(arguments.tables) <= {"levels", "delays"}:
        parser.error("the G1 has the tables levels and delays")
    for table in arguments.tables:
        print("\n| | Success | Return | Upright | Reflex | Within budget | Highest `peak_joint_speed` |")
        for name, keys in TABLES[table].items():
            print("|", " | ".join([name, *measure(ROBOTS[arguments.robot] | keys)]), "|", flush=True)
