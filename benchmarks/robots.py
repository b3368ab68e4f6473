"""The tables in docs/levels.md and docs/franka.md: python benchmarks/robots.py g1|franka TABLE..."""

import argparse

from robustrl_ros.evaluation.inprocess import run_episodes
from robustrl_ros.evaluation.levels import load_levels
from robustrl_ros.evaluation.plan import Plan
from robustrl_ros.evaluation.scenario import Scenario
from robustrl_ros.evaluation.statistics import mean_interval, rate_interval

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
    plan = Plan(Scenario.build({"episodes": 20} | keys))
    rows = run_episodes(plan, plan.conditions[-1], plan.seeds(range(plan.scenario.episodes)))
    column = {name: [row[name] for row in rows] for name in plan.metrics}
    return [
        "{mean:.0%} ({low:.0%} to {high:.0%})".format(**rate_interval(column["success"])).replace("%", " %"),
        "{mean:.2f} ({low:.2f} to {high:.2f})".format(**mean_interval(column["return"])),
        f"{sum(column['within_budget'])} of {len(rows)}" if "within_budget" in column else "no budget",
        f"{max(column['peak_joint_speed']):.2f}" if "peak_joint_speed" in column else "",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("robot", choices=list(ROBOTS))
    parser.add_argument("tables", nargs="+", choices=list(TABLES))
    arguments = parser.parse_args()
    if arguments.robot == "g1" and not set(arguments.tables) <= {"levels", "delays"}:
        parser.error("the G1 has the tables levels and delays")
    for table in arguments.tables:
        print("\n| | Success | Return | Within budget | Highest `peak_joint_speed` |\n|---|---|---|---|---|")
        for name, keys in TABLES[table].items():
            print("|", " | ".join([name, *measure(ROBOTS[arguments.robot] | keys)]), "|", flush=True)
