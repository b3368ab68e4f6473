"""How often the named cause is the one that was built in: python benchmarks/causes/score.py [tuning|at_the_limit]

It needs the public policies beside the project, and prints the table of docs/causes.md.
"""

import sys
from collections import Counter

from cases import AT_THE_LIMIT, HELD_OUT, TUNING

from robustrl_ros.diagnosis.evidence import CAUSES
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario

EPISODES = 6


def named_causes(task, policy, options, change, seeds):
    is_shift = "channel" in change
    stated = {"task": task, "policy": policy, "task_options": options | ({} if is_shift else change)}
    runner = Runner.load(Scenario.build(stated | {"shifts": [change] * is_shift}))
    rows = runner.episodes(runner.plan.shifted, seeds, nominal=lambda: runner.nominal_trace)
    return [row["cause"] for row in rows if row.get("cause")]


def main():
    (which,), counts = sys.argv[1:] or ["held_out"], Counter()
    tuning, sets = which == "tuning", {"tuning": TUNING, "held_out": HELD_OUT, "at_the_limit": AT_THE_LIMIT}
    for task, policy, options, cases in sets[which]:
        for built, change in cases:
            named = named_causes(task, policy, options, change, range(first := 0 if tuning else 1000, first + EPISODES))
            counts.update((built, cause) for cause in named)
            print(task, policy.split("/policies/")[-1], built, dict(Counter(named)), file=sys.stderr)
    rows, columns = ([cause for cause in CAUSES if any(pair[side] == cause for pair in counts)] for side in (0, 1))
    print(f"| Built \\ named | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for built in rows:
        cells = (f"**{counts[built, x]}**" if x == built else str(counts[built, x] or "") for x in columns)
        print(f"| `{built}` | {' | '.join(cells)} |")
    right = sum(counts[cause, cause] for cause in rows)
    print(f"\n{right} of {counts.total()} are right: {right / counts.total():.1%}")


if __name__ == "__main__":
    main()
