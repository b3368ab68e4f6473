"""What the benchmarks of the engines share. Times are CPU seconds, and rivals take turns, so load affects both."""

import statistics
import time


def cpu_seconds(work):
    start = time.process_time()
    count = work()
    return (time.process_time() - start) / count


def in_turns(rivals, rounds):
    """For each rival, a function that returns how many steps it took: its seconds a step in each round."""
    times = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, work in rivals.items():
            times[name].append(cpu_seconds(work))
    for name, each in times.items():
        print(f"  {name:34}{statistics.median(each) * 1e6:8.0f} us a step")
    return times


def report(what, numerators, denominators, target):
    ratios = [a / b for a, b in zip(numerators, denominators, strict=True)]
    print(f"{what}: {statistics.median(ratios):.2f} (rounds {min(ratios):.2f} to {max(ratios):.2f}; target {target})")
