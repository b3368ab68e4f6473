"""Plug-ins that use every hook and member that the docs show. Each hook leaves a file of its name in `called/`."""

from pathlib import Path

import numpy as np
import torch

from robustrl_ros import (
    Attack,
    Defense,
    InputError,
    Metric,
    PlantShift,
    Policy,
    Shift,
    SignalShift,
    Term,
    register_attack,
    register_defense,
    register_metric,
    register_shift,
    register_term,
)


def called(hook):
    Path("called").mkdir(exist_ok=True)
    Path("called", hook).touch()


@register_shift("own_signal", "observation", "action")
class OwnSignal(SignalShift):
    """Adds noise."""

    kinds = ("vector",)
    neutral = 0.0
    limits = (0.0, 1.0)
    unit = "rad"
    test_severity = 0.2
    gain: float = 1.0

    def units(self):
        return ("rad",)

    def prepare(self, setup):
        super().prepare(setup)
        if self.gain < 0:
            raise InputError("the gain is negative")
        assert len(setup.clean()) > 1
        called("SignalShift.prepare")

    def perturb(self, x, target, context):
        batch, width = x.shape
        assert context.severity.shape == (batch, 1)
        assert ("steps" in context.state) == (context.step > 0)
        context.state["steps"] = context.state.get("steps", np.zeros(batch)) + 1
        assert (context.state["steps"] == context.step + 1).all()
        np.testing.assert_allclose(context.now, np.full(batch, context.step * context.interface.dt * 1e9))
        normal, uniform = context.random(target.name).normal(width), context.random(target.name).uniform(width)
        assert normal.shape == uniform.shape == x.shape
        called(f"SignalShift.perturb.{target.name}")
        return x + self.gain * context.severity * normal

    def measure(self, change, target, context):
        super().measure(change, target, context)
        called("SignalShift.measure")


@register_shift("own_plant", "dynamics")
class OwnPlant(PlantShift):
    """Weakens the motors."""

    parameter = "gear"
    every_step = True

    def change(self, values, context):
        assert values.ndim == 3
        context.record("dose", context.severity[:, 0])
        if context.step:
            called("PlantShift.change")
        return values * (1 - context.severity[:, :, None])


@register_shift("own_frame", "observation")
class OwnFrame(Shift):
    """Changes a frame, then loses one, then sends none."""

    def apply(self, frame, context):
        context.record("dose", context.severity[:, 0])
        if context.step == 1:
            return frame.without(np.ones(len(context.now), dtype=bool))
        if context.step == 2:
            called("Shift.apply")
            return None
        return frame.with_signals({"joint_velocity": frame.signals["joint_velocity"] + context.severity})


@register_term("own_term")
class OwnTerm(Term):
    reads = ("command",)

    def value(self, signals, state):
        called("Term.value")
        return signals["command"]


@register_defense("own_defense")
class OwnDefense(Defense):
    reports = ("size",)
    keep: float = 0.5

    def prepare(self, setup):
        super().prepare(setup)
        assert len(setup.clean()) > 1
        called("Defense.prepare")

    def filter(self, x, name, state, context):
        assert context.random().normal(2).shape == (len(x), 2)
        state["y"] = self.keep * state.get("y", x) + (1 - self.keep) * x
        context.record("size", np.full(len(x), self.keep))
        called(f"Defense.filter.{name}")
        return state["y"]


@register_defense("own_action_defense")
class OwnActionDefense(Defense):
    edge = "action"

    def filter(self, x, name, state, context):
        called(f"Defense.filter.{name}")
        return x


@register_attack("own_attack")
class OwnAttack(Attack):
    needs_gradient = True

    def perturb(self, victim, ball, context):
        batch = len(victim.signals["observation"])
        assert ball.epsilon.shape == (batch, 1)
        assert ball.zeros()[:, ball.columns["observation"]].shape == (batch, ball.width)
        corner, inside = ball.corner(context.random()), ball.inside(context.random())
        np.testing.assert_allclose(np.abs(corner).max(axis=1), ball.epsilon[:, 0])
        assert (np.abs(inside) <= ball.epsilon).all()
        assert (np.abs(ball.project(10 * corner)) <= ball.epsilon * 1.001).all()
        np.testing.assert_allclose(victim.actions(ball.zeros()), victim.clean_actions, atol=1e-6)
        loss, gradient = victim.gradient(inside, "distance")
        np.testing.assert_allclose(victim.loss(inside, "distance"), loss, atol=1e-6)
        assert victim.gradient(inside, np.ones_like(victim.clean_actions))[1].shape == corner.shape
        context.state["last"] = ball.along(gradient)
        called("Attack.perturb")
        return context.state["last"]


@register_metric("own_metric")
class OwnMetric(Metric):
    def compute(self, outcome):
        assert outcome.episodes["return"].shape == outcome.clean["return"].shape == outcome.floor["steps"].shape
        called("Metric.compute")
        return None


@register_metric("own_curve_metric")
class OwnCurveMetric(Metric):
    of_curve = True

    def compute(self, outcome):
        assert sorted(outcome.curve) == [0, 0.01, 0.05]
        called("Metric.of_curve")
        return outcome.curve[0.05]["return"].mean()


class OwnPolicy(Policy):
    """For Pendulum."""

    def act(self, signals, state):
        called("Policy.act")
        return np.tanh(-signals["observation"][:, 1:2])

    def forward(self, signals, state):
        called("Policy.forward")
        return torch.tanh(-signals["observation"][:, 1:2])

    def gaussian(self, signals, state):
        called("Policy.gaussian")
        mean = -signals["observation"][:, 1:2]
        return mean, torch.zeros_like(mean)


class WithValue(OwnPolicy):
    def value(self, signals, state):
        called("Policy.value")
        return signals["observation"][:, 0]


class WithActionValue(OwnPolicy):
    def action_value(self, signals, state, actions):
        called("Policy.action_value")
        return signals["observation"][:, 0] - actions[:, 0] ** 2


def network(inputs):
    return 0 * inputs[:, :1]


def hold(observation):
    assert {"time", "joint_position", "joint_velocity", "goal"} <= observation.keys()
    called("function")
    return observation["joint_position"]
