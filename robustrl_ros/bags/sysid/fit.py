"""Fits the parameters to the stretches in which the robot moves, and keeps a quarter of them apart."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from robustrl_ros.bags.sysid import equations
from robustrl_ros.bags.sysid.equations import Stretch
from robustrl_ros.bags.sysid.parameters import Parameters
from robustrl_ros.bags.sysid.rigid_body import RigidBody
from robustrl_ros.bags.sysid.samples import SPACING, Samples
from robustrl_ros.core.errors import InputError
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.measured import MAX_DELAY

STRETCH = round(1 / SPACING)  # samples
MOST, FEWEST = 150, 12  # stretches. Of more, those with the most motion are taken
MOVING = 0.03  # the share of a stretch's joints and samples that must be usable
HANGS, STANDS = 0.3, 0.7  # of its weight on its feet, at most and at least
ITERATIONS = 7
OUTLIER = 5.0  # deviations, as when a limb hits something
FIRST_NOISE, LEAST_NOISE = 0.02, 2e-4  # of `max_effort`
DELAY_BIAS = 3.0  # of its own deviations. Noise in the motion moves it so far, and with it all that looks like a delay
CANNOT_TELL = "it cannot tell the robot's dynamics"


@dataclass
class Fit:
    parameters: Parameters
    x: np.ndarray  # its last is the delay
    deviations: np.ndarray  # of each estimate
    hung_from: int
    noise: np.ndarray  # of each joint's residual


def _worth(asked: np.ndarray, residuals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each joint, what a sample is worth against one with independent noise.

    Neighbours that err alike count less. And noise in the motion biases a fit by its share of the torque's variance,
    however many samples there are, so a joint counts as no more samples than would give an error of that size.
    """
    number, squares = np.maximum(counts.sum(axis=(0, 1)), 1), (residuals**2).sum(axis=(0, 1)) + 1e-30
    alike = np.clip((residuals[:, 1:] * residuals[:, :-1]).sum(axis=(0, 1)) / squares, 0, 0.9)
    spread = (counts * (asked - (counts * asked).sum(axis=(0, 1)) / number) ** 2).sum(axis=(0, 1))
    worth: np.ndarray = np.minimum((1 - alike) / (1 + alike), spread / squares / number)
    return worth


class Fitter:
    def __init__(self, samples: Samples, body: RigidBody, robot: Robot) -> None:
        self.samples, self.body, self.robot, self.parameters = samples, body, robot, Parameters(body, robot)
        stretches = self._stretches()
        self.held_out = [each for number, each in enumerate(stretches) if number // 3 % 4 == 2]
        self.fitted = [each for number, each in enumerate(stretches) if number // 3 % 4 != 2]

    def _stretches(self) -> list[Stretch]:
        motion, found = self.samples.motion, []
        cuts = np.arange(len(motion.times) // STRETCH * STRETCH).reshape(-1, STRETCH)
        moving = motion.sliding[cuts].mean(axis=(1, 2))
        chosen = sorted(index for index in np.argsort(-moving, kind="stable")[:MOST] if moving[index] > MOVING)
        if len(chosen) < FEWEST:
            advice = self.samples.log.about_gaps() or "A minute of the task `excite` will do."
            raise InputError(
                f"{CANNOT_TELL}: the joints move under command for {len(chosen)} s of this bag, and a fit needs "
                f"{FEWEST} s or more. {advice}"
            )
        asked, _ = self.samples.torques(0.0)
        for rows in cuts[chosen]:
            torques, on_feet = self.body.torques(own := motion.take(rows), asked[rows])
            usable = own.sliding & ~(self.body.legs * (stands := on_feet >= STANDS))
            if (stands or on_feet <= HANGS) and usable.mean() > MOVING:
                held = dict.fromkeys(torques, torques[self.body.base]) if stands else torques
                found.append(Stretch(rows, own, held, stands, usable))
        if len(found) < FEWEST:
            raise InputError(
                f"{CANNOT_TELL}: its feet bear weight, which hides what its legs do, and little else moves. "
                "Hang it up, and run the task `excite`"
            )
        return found

    def best(self) -> Fit:
        """It is not known where the rope is tied, so each place is tried."""
        places = self.fitted[0].torques if not all(each.stands for each in self.fitted) else [self.body.base]
        return min(map(self._fit, places), key=lambda fit: np.log(fit.noise).sum())

    def residuals(self, stretches: list[Stretch], fit: Fit) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each (stretches, samples, joints): what was asked for, its residual, and whether that counts."""
        asked, within = (x[np.array([each.rows for each in stretches])] for x in self.samples.torques(fit.x[-1]))
        given = np.array([equations.given(each, fit.hung_from, fit.parameters, fit.x) for each in stretches])
        return asked, asked - given, within & np.array([each.usable for each in stretches])

    def _fit(self, hung_from: int) -> Fit:
        parameters, effort = self.parameters, self.robot.column("max_effort")
        fit = Fit(parameters, parameters.nominal.copy(), parameters.deviations, hung_from, FIRST_NOISE * effort)
        fit.x[-1] = min(np.arange(0, MAX_DELAY, 0.025), key=lambda delay: self._misfit(fit, delay))
        for iteration in range(ITERATIONS):
            asked, residuals, counts = self.residuals(self.fitted, fit)
            if iteration > 2:
                counts &= np.abs(residuals) < OUTLIER * fit.noise
            residuals, number = residuals * counts, counts.sum(axis=(0, 1))
            squares = (residuals**2).sum(axis=(0, 1))
            if iteration:
                found = np.maximum(np.sqrt(squares / np.maximum(number, 1)), LEAST_NOISE * effort)
                fit.noise = np.where(number > STRETCH, found, FIRST_NOISE * effort)
            weights = counts / fit.noise * np.sqrt(_worth(asked, residuals, counts) if iteration else 1)
            hessian, gradients = self._normal_equations(fit, residuals, weights)
            fit.x = parameters.solve(fit.x, hessian, gradients.sum(axis=0))
        fit.deviations = self._deviations(fit.x, hessian, gradients)
        return fit

    def _misfit(self, fit: Fit, delay: float) -> float:
        fit.x[-1] = delay
        _, residuals, counts = self.residuals(self.fitted, fit)
        return float(np.mean((residuals / fit.noise)[counts] ** 2)) if counts.any() else np.inf

    def _normal_equations(self, fit: Fit, residuals: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The Hessian, and each stretch's gradient."""
        later, earlier = (self.samples.torques(fit.x[-1] + change)[0] for change in (1e-3, -1e-3))
        hessian, gradients = np.zeros((len(fit.x), len(fit.x))), []
        for stretch, own, weight in zip(self.fitted, residuals, weights, strict=True):
            by_delay, used = (later[stretch.rows] - earlier[stretch.rows]) / 2e-3, weight > 0
            slopes = (
                equations.jacobian(stretch, fit.hung_from, fit.parameters, fit.x, by_delay)[used] * weight[used, None]
            )
            hessian += slopes.T @ slopes
            gradients.append(slopes.T @ (own * weight)[used])
        return hessian, np.array(gradients)

    def _deviations(self, x: np.ndarray, hessian: np.ndarray, gradients: np.ndarray) -> np.ndarray:
        """The larger of what the noise implies and what the stretches' disagreement does. Each includes the prior."""
        prior, scale = self.parameters.prior(x), self.parameters.deviations
        belief, gradients = prior.T @ prior, gradients - gradients.mean(axis=0)
        inverse = np.linalg.inv((hessian + belief) * scale * scale[:, None]) * scale * scale[:, None]
        scatter = inverse @ (gradients.T @ gradients + belief) @ inverse
        by_delay = (DELAY_BIAS * inverse[-1]) ** 2 / inverse[-1, -1]
        deviations: np.ndarray = np.sqrt(np.maximum(np.diag(inverse), np.diag(scatter)) + by_delay)
        return deviations
