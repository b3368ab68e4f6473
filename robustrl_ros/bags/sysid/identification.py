"""From a bag to a robot file's `measured`, checked on the stretches that were not fitted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from robustrl_ros.bags.sysid.fit import CANNOT_TELL, STRETCH, Fit, Fitter
from robustrl_ros.bags.sysid.motor_log import MotorLog
from robustrl_ros.bags.sysid.parameters import Parameters
from robustrl_ros.bags.sysid.rigid_body import PER_LINK, RigidBody
from robustrl_ros.bags.sysid.samples import SPACING, Samples
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.units import SECOND
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.measured import Measured
from robustrl_ros.robots.robot_file import load_robot
from robustrl_ros.simulators.base import Scene
from robustrl_ros.simulators.mujoco_robot import MujocoSimulator

SIGMAS = 2.02  # in a 95 % interval, when forty stretches give the deviation
NARROWED = 0.4  # of the prior's deviation. Above it, an estimate is more assumption than measurement
UNEXPLAINED = 0.5  # of the held-out torque, above which the fit is no model of this robot
SIMPLIFIED = {"armature": 0.025, "dry_friction": 0.025, "damping": 0.05}
"""Of each value, a deviation that no amount of data removes. Near a reversal, friction is not just its sign."""
JOINT_PARAMETERS = ("strength", "armature", "dry_friction", "damping", "offset")


@dataclass
class Identification:
    robot: Robot  # as it is without any `measured`
    keys: dict[str, Any]  # of `measured`
    nominal: dict[str, np.ndarray]  # the model's own value of each of `JOINT_PARAMETERS`
    hanging: float  # s that were used
    standing: float
    hung_from: str
    trunk: str
    held_out: float
    torque: float  # root mean squares in N·m, on the held-out stretches: of the torque, and of each model's error
    nominal_error: float
    fitted_error: float

    @property
    def measured(self) -> Measured:
        return Measured.build(self.keys)


def _simulator(robot: Robot) -> MujocoSimulator:
    assert robot.model
    return MujocoSimulator(robot, Scene(robot.model), robot.rest)


def identify(log: MotorLog, robot: Robot) -> Identification:
    if not robot.model or list(robot.joints) != list(load_robot(log.robot).joints):
        raise InputError(f"the bag is of a {log.robot}, and {robot.name} has other joints, or no model", "--robot")
    robot = robot.model_copy(update={"measured": None})
    simulator = _simulator(robot)
    if (body := RigidBody(simulator.layout, robot)).passive:
        raise InputError(f"the model of {robot.name} has passive joints, whose angles no bag shows", "--robot")
    fitter = Fitter(Samples(log, robot, simulator.physics_step / SECOND), body, robot)
    fit = fitter.best()
    keys = _as_keys(fit, body, robot, log.period)
    models = robot, robot.model_copy(update={"measured": Measured.build(keys)})
    errors = [_held_out_error(fitter, fit.hung_from, own) for own in models]
    asked, _, counts = fitter.residuals(fitter.held_out, fit)
    torque = _root_mean_square(asked[counts])
    if not errors[1] < UNEXPLAINED * torque:
        raise InputError(
            f"{CANNOT_TELL}: on stretches that were held out, the best fit misses by {errors[1]:.2g} "
            f"N·m of {torque:.2g}. Did the limbs touch anything, or did something else command the robot?"
        )
    stands, seconds = [each.stands for each in (*fitter.fitted, *fitter.held_out)], STRETCH * SPACING
    return Identification(
        robot, keys, _joint_values(fit.parameters, fit.parameters.nominal), stands.count(False) * seconds,
        stands.count(True) * seconds, body.model.body(fit.hung_from).name,
        body.model.body(body.trunk).name, len(fitter.held_out) * seconds, torque, *errors,
    )  # fmt: skip


def _joint_values(parameters: Parameters, x: np.ndarray, added: bool = True) -> dict[str, np.ndarray]:
    values = {name: x[parameters.columns[name]] for name in JOINT_PARAMETERS}
    return values | {"armature": parameters.armature * added + parameters.kinds @ values["armature"]}


def _estimate(value: float, half: float, least: float = -np.inf) -> list[float]:
    """To a tenth of the interval's first digit, or so."""
    digits = 1 - int(np.floor(np.log10(half)))
    return [round(float(x), digits) + 0.0 for x in (value, max(value - half, least), value + half)]


def _as_keys(fit: Fit, body: RigidBody, robot: Robot, period: float) -> dict[str, Any]:
    parameters = fit.parameters
    values, deviations = _joint_values(parameters, fit.x), _joint_values(parameters, fit.deviations, added=False)
    priors = _joint_values(parameters, parameters.deviations, added=False)
    spreads = {name: np.hypot(x, SIMPLIFIED.get(name, 0) * values[name]) for name, x in deviations.items()}
    joints = {
        joint: {
            name: _estimate(values[name][index], SIGMAS * spreads[name][index], -np.inf if name == "offset" else 0)
            for name in JOINT_PARAMETERS
        }
        for index, joint in enumerate(robot.joints)
    }
    unidentified = {
        name: np.array(list(robot.joints))[deviations[name] > NARROWED * priors[name]].tolist()
        for name in JOINT_PARAMETERS
    }
    links, unidentified["added_mass"] = {}, []
    rows = (
        x[parameters.columns["links"]].reshape(-1, PER_LINK) for x in (fit.x, fit.deviations, parameters.deviations)
    )
    for link, own, deviation, prior in zip(map(body.model.body, body.links), *rows, strict=True):
        links[link.name] = {
            "added_mass": _estimate(own[0], SIGMAS * deviation[0]),
            "com_shift": (np.round(own[1:4] / (link.mass[0] + own[0]), 5) + 0.0).tolist(),
            "inertia": round(1 + float(own[4]), 3),
        }
        unidentified["added_mass"] += [link.name] * bool(deviation[0] > NARROWED * max(prior[0], abs(own[0])))
    # Where in its own period the robot takes a command, and reads its encoders, does not show.
    delay = _estimate(fit.x[-1], max(SIGMAS * fit.deviations[-1], period), 0)
    unidentified = {name: where for name, where in unidentified.items() if where}
    return {"command_delay": delay, "joints": joints, "links": links, "unidentified": unidentified}


def _root_mean_square(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2))) if values.size else 0.0


def _held_out_error(fitter: Fitter, hung_from: int, robot: Robot) -> float:
    """With the model that the simulator builds from the robot's file, which so is checked too."""
    simulator = _simulator(robot)
    body = RigidBody(simulator.layout, robot)
    x = (parameters := Parameters(body, robot)).nominal.copy()
    x[parameters.columns["strength"]], x[-1] = simulator.parameters["gear"].nominal[:, 0], robot.command_delay
    stretches = []
    for each in fitter.held_out:
        torques, _ = body.torques(each.motion, 0 * each.motion.joints)
        stretches.append(replace(each, torques={hung_from: torques[body.base if each.stands else hung_from]}))
    _, residuals, counts = fitter.residuals(stretches, Fit(parameters, x, x, hung_from, x))
    return _root_mean_square(residuals[counts])
