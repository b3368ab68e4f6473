"""How often intervals cover a known answer, and gates pass a worse policy: python benchmarks/coverage.py"""

import numpy as np
from scipy.special import expit

from robustrl_ros.metrics.episodes import Episodes
from robustrl_ros.metrics.intervals import replicated_interval
from robustrl_ros.metrics.requirements import MET, Claim, Threshold, claim_of
from robustrl_ros.studies.compare.criterion import Criterion
from robustrl_ros.studies.margins.bracket import Bracket

TRIALS, EPISODES, TARGET = 2000, 20, 0.9
PLACES = np.arange(41)
random = np.random.default_rng(0)


def interval(name, draw, truth, checkpoints, kind="mean"):
    found = (replicated_interval(draw().ravel().astype(float), checkpoints, kind) for _ in range(TRIALS))
    print(f"{name:56}{np.mean([own['low'] <= truth <= own['high'] for own in found]):7.1%}")


def returns(checkpoints):
    return 2 * random.normal(size=(checkpoints, 1)) * (checkpoints > 1) + random.normal(size=(checkpoints, EPISODES))


def walks(count, fall_rate, checkpoints=1, upright=9.7):
    """Returns of about `upright`, and of 0 to 5 in a fall."""
    fell = random.random(count * checkpoints) < fall_rate
    own = Episodes(row=np.arange(len(fell)), training_seed=np.arange(len(fell)) // count, success=1.0 - fell)
    own["return"] = np.where(fell, random.uniform(0, 5, len(fell)), upright + 0.01 * random.normal(size=len(fell)))
    own.update(terminated=1.0 * fell, peak_joint_speed=0.3 + 0.4 * fell)
    own.extremes = {"return": (0, 10), "success": None, "peak_joint_speed": None}
    return own


def covered(estimates, truth):
    return np.mean([own["low"] <= truth <= own["high"] for own in estimates])


def falls(count, rate, checkpoints):
    """How often the intervals of a mean return, and of its paired change, cover."""
    pairs = [(walks(count, rate, checkpoints), walks(count, 0, checkpoints)) for _ in range(TRIALS)]
    means, changes = (
        [new.estimate("return") for new, _ in pairs],
        [new.change_from(old, "return") for new, old in pairs],
    )
    return covered(means, 9.7 - 7.2 * rate), covered(changes, -7.2 * rate)


def required(metric, typed, fall_rate):
    def passes(count):
        claim = claim_of(metric, Threshold.read(typed, ""), walks(count, fall_rate))
        return isinstance(claim, Claim) and claim.outcome(0.95) == MET

    return passes


def gated(gate, old_rate, new_rate, upright=9.7):
    def passes(count):
        claims = Criterion(require=gate).claims(walks(count, old_rate), walks(count, new_rate, upright=upright))
        return all(claim.outcome(0.95) == MET for claim in claims.values())

    return passes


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
for k, counts in ((1, (1, 2, 5, 10, 20, 50, 200)), (3, (5, 20))):
    least = np.min([falls(count, rate, k) for count in counts for rate in (0.02, 0.05, 0.1, 0.2)], axis=0)
    print(f"{f'with falls in 2 to 20 %, {k} checkpoints: least of mean, change':56}{least[0]:7.1%}{least[1]:7.1%}")
for name, passes in {
    "success >= 0.95, at 0.94": required("success_rate", ">= 0.95", 0.06),
    "return >= 9, at 8.9": required("return", ">= 9", 0.111),
    "a peak, passed in 11 %": required("peak_joint_speed", "< 0.4", 0.11),
    "not_worse, 100 to 94 %": gated("not_worse", 0, 0.06),
    "not_worse, 80 to 74 %": gated("not_worse", 0.2, 0.26),
    "not_worse, 6 % less return": gated("not_worse", 0, 0, 9.1),
    "better, a little in most and falls in 3 %": gated("better", 0, 0.03, 9.8),
}.items():
    counts = (1, 2, 3, 5, 10, 20, 29, 40, 59, 93, 200, 1000)
    most = max(np.mean([passes(count) for _ in range(TRIALS)]) for count in counts)
    print(f"{f'passes at most: {name}':56}{most:7.1%}", flush=True)
for name, passes in {  # each limit lies just beyond the true figure, and each trial resamples
    "cvar >= 9, at 8.97": required("cvar", ">= 9", 0.01),
    "cvar >= 6.2, at 6.1": required("cvar", ">= 6.2", 0.05),
    "worst_percentile >= 9, falls in 10.5 %": required("worst_percentile", ">= 9", 0.105),
    "median_return >= 9.7, at 9.7": required("median_return", ">= 9.7", 0),
}.items():
    most = max(np.mean([passes(count) for _ in range(TRIALS // 10)]) for count in (50, 100, 400))
    print(f"{f'passes at most: {name}':56}{most:7.1%}", flush=True)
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
