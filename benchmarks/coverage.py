"""How often 95 % intervals cover a known answer, in 2,000 trials each: python benchmarks/coverage.py"""

import numpy as np
from scipy.special import expit

from robustrl_ros.evaluation.statistics import replicated_interval
from robustrl_ros.studies.bracket import Bracket

TRIALS, EPISODES, TARGET = 2000, 20, 0.9
PLACES = np.arange(41)
random = np.random.default_rng(0)


def interval(name, draw, truth, checkpoints, kind="mean"):
    found = (replicated_interval(draw().ravel().astype(float), checkpoints, kind) for _ in range(TRIALS))
    print(f"{name:56}{np.mean([own['low'] <= truth <= own['high'] for own in found]):7.1%}")


def returns(checkpoints):
    return 2 * random.normal(size=(checkpoints, 1)) * (checkpoints > 1) + random.normal(size=(checkpoints, EPISODES))


def margin(rates):
    """Whether all that it claims is true."""
    bracket = Bracket(len(rates), TARGET, 0.95)
    asking = bracket.find()
    try:
        counts = next(asking)
        while True:
            counts = asking.send({place: random.binomial(n, rates[place]) for place, n in counts.items()})
    except StopIteration:
        holds, fails = bracket.holds, bracket.fails
    return (holds is None or rates[holds] > TARGET) and (fails is None or rates[fails] < TARGET)


for k in (1, 3, 5):
    interval(f"mean, {k} checkpoints", lambda k=k: returns(k), 0, k)
interval(
    "mean, 1 checkpoint that falls in a fifth of its episodes",
    lambda: returns(1) - 20 * (random.random(EPISODES) < 0.2),
    -4,
    1,
)
for rate in (0.5, 0.9, 0.99):
    interval(f"rate of {rate}, 1 checkpoint", lambda rate=rate: random.random(EPISODES) < rate, rate, 1, "rate")
interval(
    "rate, 3 checkpoints about 0.8", lambda: random.random((3, EPISODES)) < random.beta(8, 2, (3, 1)), 0.8, 3, "rate"
)
for name, draw in {
    "slopes of any place and width": lambda: expit((random.uniform(5, 40) - PLACES) / random.uniform(0.2, 6)),
    "exactly at the target, where any claim is false": lambda: np.full(9, TARGET),
}.items():
    print(f"margins, {name:47}{np.mean([margin(draw()) for _ in range(TRIALS)]):7.1%}", flush=True)
