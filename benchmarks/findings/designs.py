"""What each study trains, and under which suite it is judged."""

from typing import NamedTuple

SEEDS = 5


class Method(NamedTuple):
    base: str | None  # what its gain is paired against
    changes: dict  # to the study's recipe
    full: dict  # further changes, which make it RobustRLlib's size


class Study(NamedTuple):
    recipe: str
    suite: str
    methods: dict[str, Method]
    suite_changes: dict


def scaled(param, low=0.9, high=1.1, **where):
    return {"channel": "dynamics", "mode": "scale", "param": param, "severity": [low, high], **where}


def options(**given):
    return {f"options.{key}": value for key, value in given.items()}


# The ranges and options are RobustRLlib's. It trains no SAC on the lander, so there they are its grid's first quartile.
HOPPER_RANGES = [scaled("gravity"), scaled("size"), scaled("gear")]
LUNAR_RANGES = [scaled("gravity"), scaled("engine_power"), scaled("wind", 0, 10) | {"mode": "translate"}]
DRAWER_RANGES = [
    scaled("friction", 0.8, 1.25, bodies="fr3_*"),
    scaled("friction", 1, 1.5, bodies="handle"),
    scaled("mass", 0.8, 1.2, bodies=["drawer", "handle"]),
    scaled("kp"),
    scaled("kd"),
    scaled("damping", 0.5, 1.5, joints="drawer"),
    {"channel": "latency", "mode": "fixed", "param": "action_delay", "severity": ["0 steps", "2 steps"]},
]
NEAR = {"task_options": {"cabinet_offset": ["-8 cm", "0 cm", "2 cm"]}}  # as in the recipe
# The methods bound the mean cost under exploration, and each episode is judged against 20. So they aim at 7.
MARGIN, SPIDR_MARGIN = options(budget=7), options(budget=14)  # half of SPiDR's goes on its pessimism

SMALL = {"steps": 20_000, "hidden": [128, 128]}
ENSEMBLE = options(models=5, elites=4, model_hidden=[128, 128, 128], model_steps=15_000)
QUICK = {"hyperparameters.learning_rate": 1e-3, "hyperparameters.tau": 0.01}
# A rollout of the papers' 5 steps ends before Hopper has fallen, and few updates do not make up for that.
ROLLOUTS = ENSEMBLE | QUICK | options(horizon=50, rollouts=500, every=250)
FLOW = options(model_width=192, model_depth=2, model_steps=15_000, sampling_steps=3)

DRAWER_FULL, LUNAR_FULL = {"steps": 3200 * 512 * 96}, {"steps": 10**6, "hyperparameters.gradient_steps": 64}
OFFLINE_FULL = {"steps": 10**6, "hidden": [256, 256]}
ENSEMBLE_FULL = OFFLINE_FULL | options(models=7, elites=5, model_hidden=[200] * 4, model_steps=120_000)
QUICK_FULL = {"hyperparameters.learning_rate": 3e-4, "hyperparameters.tau": 0.005}
ROLLOUTS_FULL = ENSEMBLE_FULL | QUICK_FULL | options(horizon=5, rollouts=50_000, every=1000)
FLOW_FULL = OFFLINE_FULL | options(model_width=1024, model_depth=4, model_steps=200_000, sampling_steps=5)

STUDIES = {
    "hopper": Study("hopper", "hopper", {
        "ppo": Method(None, {}, {"steps": 2 * 10**6}),
        "dr_ppo": Method("ppo", {"shifts": HOPPER_RANGES}, {}),
        "rarl": Method("ppo", options(force="5 N", body="foot"), {"steps": 2 * 10**6}),
        "atla": Method("ppo", {}, {"steps": 5 * 10**6}),
        "atla_sa": Method("ppo", options(kappa=0.3, inner_steps=2, lstm=64), {"steps": 5 * 10**6}),
    }, {}),
    "lunar": Study("lunar", "lunar", {
        "sac": Method(None, {}, LUNAR_FULL),
        "dr_sac": Method("sac", {"shifts": LUNAR_RANGES}, LUNAR_FULL),
        "rsc": Method("sac", {}, LUNAR_FULL | options(model_steps=64)),
    }, {}),
    "drawer": Study("drawer_near", "drawer", {
        "ppo": Method(None, {}, DRAWER_FULL),
        "dr_ppo": Method("ppo", {"shifts": DRAWER_RANGES}, DRAWER_FULL),
        "lagrangian": Method("ppo", MARGIN, DRAWER_FULL),
        "ramu": Method("ppo", MARGIN, DRAWER_FULL),
        "spidr": Method("ppo", {"shifts": DRAWER_RANGES} | SPIDR_MARGIN, DRAWER_FULL),
    }, NEAR),
    "offline": Study("offline", "hopper", {
        "iql": Method(None, SMALL, OFFLINE_FULL),
        "td3_bc": Method("iql", SMALL, OFFLINE_FULL),
        "mopo": Method("iql", SMALL | ROLLOUTS, ROLLOUTS_FULL),
        "synther": Method(
            "iql",
            SMALL | options(model_width=192, model_depth=3, model_steps=30_000, sampling_steps=12, samples=500_000),
            OFFLINE_FULL | options(model_width=2048, model_depth=6, model_steps=100_000, model_batch=1024)
            | options(sampling_steps=128, samples=5 * 10**6),
        ),
        "rfqi": Method(
            "iql",
            SMALL | options(samples=4, proposals=20, dual_steps=1),
            OFFLINE_FULL | options(samples=10, proposals=100, dual_steps=100)
            | {"steps": 500_000, "hyperparameters.batch_size": 1000},
        ),
        "rorl": Method(
            "iql",
            SMALL | QUICK | options(samples=2, cloning_steps=5000),
            QUICK_FULL | {"steps": 3 * 10**6, "hidden": [256] * 3} | options(samples=20, cloning_steps=20_000),
        ),
        "atla_iql": Method("iql", SMALL | options(ramp=5000), OFFLINE_FULL | options(ramp=15_000)),
        "rsc_iql": Method("iql", SMALL | options(model_steps=4000), OFFLINE_FULL | options(model_steps=100_000)),
        "rambo": Method(
            "mopo",
            SMALL | ROLLOUTS | options(cloning_steps=5000, adversary_steps=50),
            ROLLOUTS_FULL | options(cloning_steps=200_000, adversary_steps=1000) | {"steps": 2 * 10**6},
        ),
        "romb": Method("iql", SMALL | ENSEMBLE, ENSEMBLE_FULL),
        "fwm": Method("iql", SMALL | FLOW, FLOW_FULL),
        "plr_pvl": Method("iql", SMALL | FLOW, FLOW_FULL),
    }, {"shifts": ["gravity", "size", "gear"]}),
}  # fmt: skip
DATASET = ("hopper_medium", "--steps", "1000000", "--batch", "128", "--actions", "applied")  # for `robustrl collect`
