"""Randomisation ranges in the settings of Isaac Lab, mjlab and MuJoCo Playground, after their velocity tasks."""

from __future__ import annotations

import math
from collections.abc import Sequence

from robustrl_ros.robots.description import Robot
from robustrl_ros.studies.severity_axis import SeverityAxis

REACH = 1.5  # times the way from neutral to the failure, as in hardening
TRAINERS = ("Isaac Lab", "mjlab", "MuJoCo Playground")
_TERMS = {  # a sensor's name in Isaac Lab and mjlab, and in Playground
    "joint_position": ("joint_pos", "joint_pos"), "joint_velocity": ("joint_vel", "joint_vel"),
    "angular_velocity": ("base_ang_vel", "gyro"), "linear_velocity": ("base_lin_vel", "linvel"),
    "orientation": ("projected_gravity", "gravity"),
}  # fmt: skip

Lines = tuple[str, str, str]


def _isaac(name: str, function: str, entity: str, **params: object) -> str:
    typed = "".join(f'"{key}": {value!r}, ' for key, value in params.items()).replace("'", '"')
    return (
        f'self.events.{name} = EventTerm(\n    func=mdp.{function}, mode="startup",\n'
        f'    params={{{typed}"asset_cfg": SceneEntityCfg("robot", {entity})}},\n)'
    ).replace("'", '"')


def _mjlab(name: str, function: str, entity: str = "", **params: object) -> str:
    typed = "".join(f'"{key}": {value!r}, ' for key, value in params.items())
    return (
        f'cfg.events["{name}"] = EventTermCfg(\n    func=dr.{function}, mode="startup",\n'
        f'    params={{{typed}"asset_cfg": SceneEntityCfg("robot"{entity and ", "}{entity})}},\n)'
    ).replace("'", '"')


def _playground(field: str, change: str, low: float, high: float) -> str:
    return (
        f"# In domain_randomize, and list {field} among the fields that it returns:\nrng, key = jax.random.split(rng)\n"
        f"drawn = jax.random.uniform(key, minval={low}, maxval={high})\n{field} = {change}"
    )


def _lines(axis: SeverityAxis, robot: Robot, dt: float) -> Lines | None:
    channel, mode, param = (str(axis.shift.get(key, "")).lower() for key in ("channel", "mode", "param"))
    if axis.neutral is None:
        return None
    end = axis.between(axis.value, REACH)
    end = float(f"{max(end, axis.value / 2) if axis.unit == 'factor' else end:.3g}")
    if mode == "weak":
        mode, param, span = "scale", "gear", (round(max(1 - end, (1 - axis.value) / 2), 3), 1.0)
    else:
        span = (min(axis.neutral, end), max(axis.neutral, end))
    trunk, scales = robot.trunk or "base", channel == "dynamics" and mode in ("scale", "uniform", "loguniform")
    if channel == "latency" and mode != "substep":
        steps = math.ceil(round(end / dt, 6))
        return (
            "# Make each actuator a DelayedPDActuatorCfg. Its delay counts physics steps.\n"
            "for actuator in self.scene.robot.actuators.values():\n"
            f"    actuator.min_delay, actuator.max_delay = 0, math.ceil({end} / self.sim.dt)",
            f'for term in cfg.observations["actor"].terms.values():\n    term.delay_max_lag = {steps}  # control steps'
            if param == "obs_delay"
            else "# In each of the robot's actuators' configs. It counts physics steps.\n"
            f"delay_min_lag=0, delay_max_lag=math.ceil({end} / cfg.sim.mujoco.timestep),",
            f"# It has no setting for a delay. In step(), apply the action of 0 to {steps} control steps ago.",
        )
    if mode == "push" and axis.unit == "m/s":
        velocity = f'{{"x": ({-end}, {end}), "y": ({-end}, {end})}}'
        return (
            f'self.events.push_robot.params["velocity_range"] = {velocity}',
            f'cfg.events["push_robot"].params["velocity_range"] |= {velocity}',
            f"config.push_config.magnitude_range = [0.1, {end}]",
        )
    if channel == "observation" and mode in ("gauss", "uniform") and param in _TERMS:
        term, own = _TERMS[param]
        bound = float(f"{end * (3**0.5 if mode == 'gauss' else 1):.3g}")  # of equal variance
        return (
            f"self.observations.policy.{term}.noise = Unoise(n_min={-bound}, n_max={bound})",
            f'cfg.observations["actor"].terms["{term}"].noise = Unoise(n_min={-bound}, n_max={bound})',
            f"config.noise_config.scales.{own} = {bound}",
        )
    if mode == "payload" or (scales and param == "mass"):
        adds = mode == "payload"
        operation, bodies = ("add", trunk) if adds else ("scale", ".*")
        return (
            _isaac(
                mode if adds else "mass",
                "randomize_rigid_body_mass",
                f'body_names="{bodies}"',
                mass_distribution_params=span,
                operation=operation,
            ),
            _mjlab(
                mode if adds else "mass", "body_mass", f'body_names=("{bodies}",)', ranges=span, operation=operation
            ),
            _playground(
                "body_mass",
                "model.body_mass.at[TORSO_BODY_ID].add(drawn)" if adds else "model.body_mass * drawn",
                *span,
            ),
        )
    if scales and param == "friction":  # whose nominal value is 1 in our models
        ranges = {"static_friction_range": span, "dynamic_friction_range": span, "restitution_range": (0.0, 0.0)}
        return (
            _isaac("physics_material", "randomize_rigid_body_material", 'body_names=".*"', **ranges, num_buckets=64),
            f'cfg.events["foot_friction"].params["ranges"] = {span}',
            _playground("pair_friction", "model.pair_friction.at[0:2, 0:2].set(drawn)", *span),
        )
    if scales and param in ("kp", "kd", "gear"):  # a weak motor has less of both gains
        kp, kd = (span if param in (gain, "gear") else (1.0, 1.0) for gain in ("kp", "kd"))
        gains = {"stiffness_distribution_params": kp, "damping_distribution_params": kd, "operation": "scale"}
        return (
            _isaac("gains", "randomize_actuator_gains", 'joint_names=".*"', **gains),
            _mjlab("gains", "pd_gains", kp_range=kp, kd_range=kd, operation="scale"),
            _playground("dof_damping", "model.dof_damping.at[6:].multiply(drawn)", *span)
            if param == "kd"
            else _playground("actuator_gainprm", "model.actuator_gainprm.at[:, 0].multiply(drawn)", *span)
            + "\nactuator_biasprm = model.actuator_biasprm.at[:, 1].multiply(drawn)  # list this too",
        )
    if scales and param in ("armature", "dry_friction"):
        word, field = ("armature", "dof_armature") if param == "armature" else ("friction", "dof_frictionloss")
        return (
            _isaac(
                param,
                "randomize_joint_parameters",
                'joint_names=".*"',
                **{f"{word}_distribution_params": span},
                operation="scale",
            ),
            _mjlab(param, f"joint_{word}", ranges=span, operation="scale"),
            _playground(field, f"model.{field}.at[6:].multiply(drawn)", *span),
        )
    return None


def snippets(axes: Sequence[SeverityAxis], robot: Robot, dt: float) -> dict[str, str]:
    parts: list[list[str]] = [[] for _ in TRAINERS]
    for axis in axes:
        picked = "".join(f", which was only on some {key}" for key in ("joints", "bodies") if axis.shift.get(key))
        title = f"# For {', '.join(sorted(axis.labels))} at {axis.shown}{picked}"
        for own, text in zip(parts, _lines(axis, robot, dt) or ["# This has no usual setting here."] * 3, strict=True):
            own.append(f"{title}\n{text}")
    return {trainer: "\n\n".join(own) for trainer, own in zip(TRAINERS, parts, strict=True) if own}
