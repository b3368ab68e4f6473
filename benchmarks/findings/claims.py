"""RobustRLlib's findings, each as a difference that is positive if it holds, and the rule that judges them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from measures import KEPT, SOURCES, Measures
from scipy import stats

MOST_SEEDS = 1000
OFFLINE_ROBUST = ("rfqi", "rorl", "atla_iql", "rsc_iql", "rambo", "romb", "fwm", "plr_pvl")
ON_IQL = ("atla_iql", "rsc_iql", "romb", "fwm", "plr_pvl")
ROBUST = ("dr_ppo", "rarl", "atla", "atla_sa")
EVERY = ("ppo", *ROBUST)
AIMED_AT = {"dr_ppo": "dynamics", "rarl": "dynamics", "atla": "observation", "atla_sa": "observation"}


class Claim(NamedTuple):
    finding: str
    study: str
    measure: str
    difference: Callable[[Measures], np.ndarray]
    kind: str = "mean"


def verdict(low, high, published):
    """`low` and `high` bound our difference, and `published` is theirs, or NaN."""
    if low > 0:
        return "Reproduced" + ", but smaller" * bool(high < published)
    if high <= 0:
        return "Contradicted"
    return "Contradicted in size" if high < published else "Undecided"


def seeds_to_decide(seeds, mean, low, high, published):
    """The fewest with a verdict, and that verdict, if the mean and the spread between seeds stayed; or None."""
    for count in range(seeds + 1, MOST_SEEDS + 1):
        shrunk = stats.t.ppf(0.975, count - 1) / stats.t.ppf(0.975, seeds - 1) * (seeds / count) ** 0.5
        if (said := verdict(mean + shrunk * (low - mean), mean + shrunk * (high - mean), published)) != "Undecided":
            return count, said
    return None


def largest(rivals):
    """The one with the largest mean. Picking one for each seed, from the other seeds, would let a method lead by more
    than it leads any rival."""
    return max(rivals, key=np.mean)


def _mean(m, methods, name):
    return np.mean([m.of[method][name] for method in methods], axis=0)


def _gain(m, name, methods=ROBUST):
    return np.mean([m.gain(method, name) for method in methods], axis=0)


def _lead(m, name):
    return m.of["atla_sa"][name] - largest([m.of[rival][name] for rival in ROBUST if rival != "atla_sa"])


def _elsewhere(m):
    def beyond(method, aim):
        return largest([m.gain(method, s) for s in SOURCES if s != aim]) - m.gain(method, aim)

    return np.mean([beyond(*pair) for pair in AIMED_AT.items()], axis=0)


def _worst_part(m, parts):
    return np.mean([-largest([-m.of[method][part] for part in parts]) for method in EVERY], axis=0)


ACTION, DYNAMICS, LATENCY, COMPOUND = KEPT
CLAIMS = [
    Claim("Standard RL degrades as shifts grow", "hopper", "PPO: Q1 less Q4",
          lambda m: m.of["ppo"]["Q1"] - m.of["ppo"]["Q4"]),
    Claim("So does robust RL", "hopper", "The four robust methods: Q1 less Q4",
          lambda m: _mean(m, ROBUST, "Q1") - _mean(m, ROBUST, "Q4")),
    Claim("Robust RL helps under mild shifts", "hopper", "The four's mean gain at Q1",
          lambda m: _gain(m, "Q1")),
    Claim("And under severe ones", "hopper", "The same at Q4", lambda m: _gain(m, "Q4")),
    Claim("Randomisation helps under dynamics shifts", "hopper", "DR-PPO's gain on the ladders; theirs is DR-SAC's",
          lambda m: m.gain("dr_ppo", "all")),
    Claim("The same, on another task", "lunar", "DR-SAC's gain on the ladders; theirs is on six other tasks",
          lambda m: m.gain("dr_sac", "all")),
    Claim("Methods that vary the dynamics are stronger under dynamics shifts", "hopper",
          "The gain of DR and RARL on the ladders, less the two ATLAs'",
          lambda m: _gain(m, "all", ROBUST[:2]) - _gain(m, "all", ROBUST[2:])),
    Claim("A method's strength often lies outside the source that it aims at", "hopper",
          "The gain under the best other source, less that under its own", _elsewhere),
    Claim("ATLA-SA leads under observation shifts", "hopper",
          "Its score less the best other robust method's",
          lambda m: _lead(m, "observation")),
    Claim("And under action shifts", "hopper", "The same", lambda m: _lead(m, "action")),
    Claim("A compound shift is worse than any part", "hopper", "Kept under the worst part, less under all",
          lambda m: _worst_part(m, (ACTION, DYNAMICS, LATENCY)) - _mean(m, EVERY, COMPOUND)),
    Claim("Of its parts, the dynamics cost most", "hopper", "Kept under the next worst, less under the dynamics",
          lambda m: _worst_part(m, (ACTION, LATENCY)) - _mean(m, EVERY, DYNAMICS)),
    Claim("Latency costs locomotion most of its score", "hopper",
          "The percentage lost under the compound's latency, less 50",
          lambda m: 50 - _mean(m, EVERY, LATENCY)),
    Claim("And manipulation almost none", "drawer",
          "The percentage of its score that PPO keeps under the action delays, less 90",
          lambda m: m.of["ppo"][LATENCY] - 90),
    Claim("Randomisation raises success on the robot", "drawer", "DR's gain in success",
          lambda m: m.gain("dr_ppo", "success"), "rate_change"),
    Claim("But does not keep it within budget", "drawer", "DR's episodes over budget, less those within",
          lambda m: 100 - 2 * m.of["dr_ppo"]["within budget"], "rate_change"),
    Claim("RAMU does", "drawer", "Its gain in episodes within budget",
          lambda m: m.gain("ramu", "within budget"), "rate_change"),
    Claim("And so does SPiDR", "drawer", "The same", lambda m: m.gain("spidr", "within budget"), "rate_change"),
    Claim("Offline RL degrades as shifts grow", "offline", "IQL: Q1 less Q4",
          lambda m: m.of["iql"]["Q1"] - m.of["iql"]["Q4"]),
    Claim("So does robust offline RL", "offline", "The eight from RFQI on: Q1 less Q4",
          lambda m: _mean(m, OFFLINE_ROBUST, "Q1") - _mean(m, OFFLINE_ROBUST, "Q4")),
    Claim("Robust methods gain over IQL", "offline", "The mean gain of ATLA-IQL, RSC-IQL, ROMB, FWM and PLR-PVL",
          lambda m: _gain(m, "all", ON_IQL)),
    Claim("A model's adversary helps", "offline", "RAMBO's gain over MOPO", lambda m: m.gain("rambo", "all")),
]  # fmt: skip
