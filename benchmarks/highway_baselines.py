"""`highway_dqn` beside a driver that always slows down, on the episodes of `road_rl_highway`.

python benchmarks/highway_baselines.py RESULTS    # the folder of `robustrl sweep road_rl_highway`
"""

import csv
import sys
from pathlib import Path

from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.metrics.episodes import episodes_of

SLOWER = 4

if __name__ == "__main__":
    with Path(sys.argv[1], "episodes.csv").open(newline="") as file:
        ours = [row for row in csv.DictReader(file) if row["condition"] == "nominal"]
    stated = {"task": "gym:highway_env:highway-fast-v0", "task_options": {"max_steps": 30}}
    runner = Runner.load(Scenario.build(stated | {"policy": lambda observation: SLOWER}))
    rows = runner.episodes(NOMINAL, runner.plan.seeds([int(row["episode"]) for row in ours]))
    slow = episodes_of(runner.plan, rows)
    dqn = episodes_of(
        runner.plan, [row | {"return": float(own["return"])} for row, own in zip(rows, ours, strict=True)]
    )
    for name, estimate in {
        "always slower": slow.estimate("return"),
        "highway_dqn, less that": dqn.change_from(slow, "return"),
    }.items():
        print("{}: {mean:.2f} [{low:.2f}, {high:.2f}]".format(name, **estimate))
    crashes = [sum(int(row["steps"]) < 30 for row in own) for own in (ours, rows)]
    print(f"of {len(rows)} episodes, highway_dqn ends {crashes[0]} early, and the slow driver {crashes[1]}")
    print(f"highway_dqn returns more in {(dqn['return'] > slow['return']).sum()}")
