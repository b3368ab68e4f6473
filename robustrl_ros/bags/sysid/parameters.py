"""What is fitted, its bounds, and what is believed of it before any data.

Data cannot tell strong motors on heavy links from weak motors on light ones. The maker's link masses settle that: most
are taken to be right within a few per cent, by a heavy-tailed prior which lets any one be far off.
"""

from __future__ import annotations

import contextlib
import io
import logging

import numpy as np
from mujoco import sysid

from robustrl_ros.bags.sysid.rigid_body import PER_LINK, RigidBody
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.measured import MAX_DELAY

LINK_MASS, LINK_CENTRE, LINK_INERTIA = 0.03, 0.002, 0.05  # deviations: a share, m, and a share
TRUNK_LOAD, END_LOAD, LOAD_LEVER = 0.1, 0.02, 0.02  # of what may be mounted there: shares of the robot's mass, and m
OWN_STRENGTH, COMMON_STRENGTH = 0.15, 0.3  # of one motor against the rest, and of all
OFFSET, ACCELEROMETER = 0.03, 0.1  # rad, m/s²
TAILS = 2.0  # Student's degrees of freedom


class Parameters:
    """They begin with those in which `Torques` are linear."""

    def __init__(self, body: RigidBody, robot: Robot) -> None:
        model, dofs, effort = body.model, body.dofs[6:], robot.column("max_effort")
        self.named, self.columns, self._deviations = sysid.ParameterDict(), dict[str, slice](), list[np.ndarray]()
        kinds = [id(robot.motor_of(name) or joint) for name, joint in robot.joints.items()]
        self.kinds = np.array(
            [np.equal(kinds, kind) for kind in dict.fromkeys(kinds)], dtype=float
        ).T  # (joints, types)
        self.armature, mass, zeros = model.dof_armature[dofs], model.body_mass[body.links], np.zeros(len(dofs))
        load = mass.sum() * np.where(body.links == body.trunk, TRUNK_LOAD, END_LOAD * body.ends())
        moment = LINK_CENTRE * mass + LOAD_LEVER * load
        spread = np.column_stack([LINK_MASS * mass + load, moment, moment, moment, LINK_INERTIA + 0 * mass])
        least = np.column_stack([-0.9 * mass, *[-0.2 * mass.sum() + 0 * mass] * 3, -0.9 + 0 * mass])
        self._add("links", np.zeros(PER_LINK * len(mass)), spread.ravel(), least.ravel(), max(mass.sum(), 20))
        self._add("offset", zeros, OFFSET, -0.5, 0.5)
        self._add("accelerometer", np.zeros(3), ACCELEROMETER, -2, 2)
        self.linear = slice(0, self.columns["accelerometer"].stop)
        lightest = np.array([self.armature[kind > 0].min() for kind in self.kinds.T])
        self._add("armature", 0 * lightest, np.maximum(lightest, 0.005), -lightest, 10)  # added, for a type of motor
        self._add("dry_friction", model.dof_frictionloss[dofs], np.maximum(0.03 * effort, 0.5), 0, effort)
        self._add("damping", model.dof_damping[dofs], np.maximum(0.003 * effort, 0.1), 0, effort)
        self._add("strength", zeros + 1, OWN_STRENGTH, 0.05, 5)
        self._add("command_delay", np.zeros(1), MAX_DELAY, 0, MAX_DELAY)
        self.nominal, self.deviations = self.named.as_nominal_vector(), np.concatenate(self._deviations)
        self._tailed = np.arange(len(self.nominal)) < self.columns["links"].stop
        self._standardise = np.diag(1 / self.deviations)
        strengths, count = self.columns["strength"], len(dofs)
        of_mean = 1 / np.sqrt(OWN_STRENGTH**2 + count * COMMON_STRENGTH**2)
        self._standardise[strengths, strengths] += (of_mean - 1 / OWN_STRENGTH) / count

    def _add(self, name: str, nominal: np.ndarray, deviation: object, least: object, most: object) -> None:
        deviation, least, most = (np.full(nominal.shape, x, dtype=float) for x in (deviation, least, most))
        self.columns[name] = slice(self.named.size, self.named.size + nominal.size)
        self.named.add(sysid.Parameter(name, nominal.astype(float), least, most))
        self._deviations.append(deviation)

    def prior(self, x: np.ndarray) -> np.ndarray:
        """Rows whose product with `x - nominal` is the prior's residual, as of `x`."""
        standard = self._standardise @ (x - self.nominal)
        rows: np.ndarray = self._standardise / np.sqrt(1 + self._tailed * standard**2 / TAILS)[:, None]
        return rows

    def solve(self, x: np.ndarray, hessian: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Within the bounds, the best under the prior and the data, which are given to second order about `x`."""
        scale, start = self.deviations, x
        spectrum, directions = np.linalg.eigh(hessian * scale * scale[:, None])
        seen = spectrum > 1e-12 * max(spectrum[-1], 1)
        rows = (directions[:, seen] * np.sqrt(spectrum[seen])).T / scale
        offset = directions[:, seen].T @ (gradient * scale) / np.sqrt(spectrum[seen])
        for _ in range(5):  # the heavy tails, by reweighting
            prior = self.prior(x)
            jacobian, target = np.vstack([rows, prior]), np.concatenate([rows @ start - offset, prior @ self.nominal])
            x = self._least_squares(x, jacobian, target)
        return x

    def _least_squares(self, x: np.ndarray, jacobian: np.ndarray, target: np.ndarray) -> np.ndarray:
        self.named.update_from_vector(x)
        logging.getLogger("absl").setLevel(logging.ERROR)  # it warns of a start at a bound, which is harmless here
        with contextlib.redirect_stdout(io.StringIO()):  # and prints each iteration, whatever `verbose` says
            _, result = sysid.optimize(
                self.named, lambda y, _: ([jacobian @ y - target[:, None]], None, None), verbose=False,
                jacobian=lambda *_: jacobian, x_scale=self.deviations, max_iters=1,
            )  # fmt: skip
        found: np.ndarray = result.x
        return found
