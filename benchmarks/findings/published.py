"""RobustRLlib's figures, from its project page (`robustrllib/robustrllib.github.io`, 2026): means over five seeds.

It trains no DR-PPO on Hopper, so `dr_ppo` there is its DR-SAC, with SAC as the base.
"""

from math import nan

import numpy as np
from measures import KEPT, QUARTILES, SOURCES, Measures, bases_of


def _table(names, rows, bases):
    of = {method: {name: np.array([x]) for name, x in zip(names, row, strict=True)} for method, row in rows.items()}
    return Measures(1, of, bases)


PUBLISHED = {
    "hopper": _table(
        ("nominal", *QUARTILES, "all", *SOURCES, *KEPT),
        {
            "ppo":     (75.5,  55.1, 33.8, 26.6, 20.9, 34.1,  nan,  nan,  nan,  nan,   74.9, 20.5, 14.9, 9.7),
            "sac":     (71.0,  55.4, 45.0, 33.0, 24.1, 39.4,  nan,  nan,  nan,  nan,   74.6, 30.2, 35.1, 19.3),
            "dr_ppo":  (103.1, 83.7, 64.8, 52.5, 33.0, 58.5,  59.3, 82.9, 60.0, 82.9,  97.1, 30.3, 53.8, 18.7),
            "rarl":    (74.1,  59.2, 37.2, 26.2, 20.7, 35.8,  38.4, 70.8, 43.6, 42.9,  113.0, 28.6, 20.3, 10.3),
            "atla":    (67.5,  61.1, 46.2, 38.3, 24.2, 42.5,  33.0, 58.4, 41.1, 45.1,  98.0, 38.9, 47.0, 18.7),
            "atla_sa": (102.2, 81.9, 66.8, 50.5, 32.4, 57.9,  87.0, 83.4, 56.2, 68.3,  85.2, 24.4, 42.7, 14.3),
        },
        {"dr_ppo": "sac", "rarl": "ppo", "atla": "ppo", "atla_sa": "ppo"},
    ),
    "lunar": _table(  # it trains neither on the lander; these are its means over six other tasks
        ("nominal", *QUARTILES, "all"),
        {"sac": (78.6, 70.6, 64.6, 49.0, 43.0, 56.7), "dr_sac": (91.1, 84.7, 76.9, 58.3, 48.2, 66.8)},
        {"dr_sac": "sac"},
    ),
    "drawer": _table(
        ("success", "within budget", "latency kept"),
        {"ppo": (55.8, 7.3, nan), "dr_ppo": (99.6, 0.15, nan), "ramu": (56.7, 95.9, nan), "spidr": (99.6, 83.7, nan)},
        {"dr_ppo": "ppo", "ramu": "ppo", "spidr": "ppo"},
    ),
    "offline": _table(  # the means of its 24 conditions on Hopper, from Minari's medium dataset
        ("nominal", *QUARTILES, "all"),
        {
            "iql":      (106.8, 59.2, 51.2, 44.0, 24.7, 44.8),
            "td3_bc":   (110.2, 64.9, 52.8, 39.0, 20.3, 44.3),
            "mopo":     (33.9, 30.5, 29.2, 26.0, 19.6, 26.3),
            "synther":  (110.7, 58.9, 48.7, 40.9, 31.0, 44.9),
            "rfqi":     (108.1, 57.1, 48.0, 36.2, 22.3, 40.9),
            "rorl":     (110.5, 62.6, 57.6, 51.1, 36.5, 52.0),
            "atla_iql": (107.2, 62.2, 53.6, 42.3, 31.2, 47.3),
            "rsc_iql":  (100.8, 66.0, 43.8, 31.4, 22.0, 40.8),
            "rambo":    (99.0, 61.2, 58.6, 44.3, 32.7, 49.2),
            "romb":     (99.1, 60.1, 53.5, 46.3, 27.5, 46.9),
            "fwm":      (101.1, 63.7, 51.4, 44.8, 29.5, 47.3),
            "plr_pvl":  (106.7, 62.3, 53.1, 47.0, 32.8, 48.8),
        },
        bases_of("offline"),
    ),
}  # fmt: skip
STEPS = {  # of one training seed
    "hopper": {"ppo": 2e6, "dr_ppo": 1e6, "rarl": 2e6, "atla": 5e6, "atla_sa": 5e6},
    "lunar": {"sac": 1e6, "dr_sac": 1e6},
    "drawer": dict.fromkeys(("ppo", "dr_ppo", "ramu", "spidr"), 3200 * 512 * 96),
    "offline": dict.fromkeys(PUBLISHED["offline"].of, 1e6) | {"rfqi": 5e5, "rorl": 3e6, "rambo": 2e6},
}
