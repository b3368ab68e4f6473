"""CarRacing. Its car is made from constants of a module, so each environment gets a car with a copy of those."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium.envs.box2d import car_dynamics, car_racing

from robustrl_ros.core.parameter import Parameter, scalar
from robustrl_ros.plants.gym.handles import Changes, Env, Handle, replaced, with_globals


def _level(picked: np.ndarray) -> bool:
    return bool(picked[:, :2].any())


class CarHandle(Handle):
    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.parameters = {
            "size": scalar(1.0, "factor", least=0.0, positive=True, at_reset_only=True),
            "engine_power": scalar(1.0, "factor", least=0.0),
            "friction": Parameter(np.ones((2, 1)), "factor", bodies=("road", "grass"), least=0.0),
            "kick": Parameter(np.zeros((1, 3)), "m/s", momentary=True, acts=_level),
        }
        # Two copies, since the tyres' stiffness in `step` is also written in terms of SIZE, and is to stay.
        self._shape, self._drive = dict(vars(car_dynamics)), dict(vars(car_dynamics))
        self._roll = with_globals(car_dynamics.Car.step, self._drive)
        methods = {name: with_globals(getattr(car_dynamics.Car, name), self._shape) for name in ("__init__", "draw")}
        car = type("Car", (car_dynamics.Car,), methods | {"step": lambda car, dt: self._step_car(car, dt)})
        self._reset = with_globals(car_racing.CarRacing.reset, vars(car_racing) | {"Car": car})
        if type(self.inner).reset is not car_racing.CarRacing.reset:  # a subclass may make its car in another way
            self.parameters = {"kick": self.parameters["kick"]}

    def reset(self, seed: int, changes: Changes, options: dict[str, Any] | None) -> tuple[Any, dict[str, Any]]:
        if "size" not in self.parameters:
            return super().reset(seed, changes, options)
        self.apply({name: p.nominal for name, p in self.parameters.items() if not p.momentary} | dict(changes))
        with replaced(self.inner, reset=self._reset.__get__(self.inner)):
            return super().reset(seed, changes, options)

    def apply(self, changes: Changes) -> None:
        for name, value in changes.items():
            if name == "size":
                self._shape["SIZE"] = car_dynamics.SIZE * value.item()
            elif name == "engine_power":
                self._drive["ENGINE_POWER"] = car_dynamics.ENGINE_POWER * value.item()
            elif name == "friction":
                self._road, self._grass = (car_dynamics.FRICTION_LIMIT * value[:, 0]).tolist()
            else:
                for body in self.inner.car.drawlist:
                    body.linearVelocity += tuple(value[0, :2].tolist())

    def _step_car(self, car: Any, dt: float) -> None:
        """A wheel at a time, since the environment never lets the road grip less than the grass."""
        wheels = car.wheels
        for wheel in wheels:
            car.wheels, self._drive["FRICTION_LIMIT"] = [wheel], self._road if wheel.tiles else self._grass
            self._roll(car, dt)
        car.wheels = wheels

    def step(self, action: Any) -> Any:
        *result, info = self.env.step(action)
        return *result, {"is_success": info.get("lap_finished", False)} | info
