"""Reaching the physics inside one Gymnasium environment, where we know how."""

from __future__ import annotations

import contextlib
import sys
import tempfile
import types
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.parameter import Parameter, scalar
from robustrl_ros.core.seeds import generator
from robustrl_ros.core.sources import source_files

Env = gymnasium.Env[Any, Any]
Changes = Mapping[str, np.ndarray]
_NO_STATE = "the state of a simulation can be copied only on a MuJoCo task"


def with_globals(function: Callable[..., Any], names: dict[str, Any]) -> types.FunctionType:
    """A copy that reads `names` in place of its module's constants, which every environment shares."""
    copy = types.FunctionType(function.__code__, names, closure=function.__closure__)
    copy.__defaults__, copy.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return copy


@contextlib.contextmanager
def replaced(env: Any, **attributes: Any) -> Iterator[None]:
    """For the length of one call, this environment alone has other methods or values."""
    own = vars(env)
    before = {name: own[name] for name in attributes if name in own}
    own.update(attributes)
    try:
        yield
    finally:
        for name in attributes:
            del own[name]
        own.update(before)


class Handle:
    """An environment whose insides we do not know: it has no parameters, and no steps finer than its own."""

    substeps = 1
    joints: tuple[str, ...] = ()

    def __init__(self, env: Env) -> None:
        self.env = env
        self.inner: Any = env.unwrapped
        self.parameters: dict[str, Parameter] = {}

    @property
    def period(self) -> float:
        stated = getattr(self.inner, "dt", None) or getattr(self.inner, "tau", None)
        return float(stated or 1 / (self.env.metadata.get("render_fps") or 1))

    def get_state(self) -> np.ndarray:
        raise InputError(_NO_STATE)

    def set_state(self, state: np.ndarray) -> None:
        raise InputError(_NO_STATE)

    def present(self, name: str) -> np.ndarray:
        """This episode's row of `Plant.present`."""
        raise NotImplementedError

    def files(self) -> list[Path]:
        """Its MJCF, unless it wrote that itself under a temporary name, and its own and its wrappers' source."""
        layers: list[Any] = [self.env]
        while layers[-1] is not self.inner:
            layers.append(layers[-1].env)
        modules = [type(layer).__module__ for layer in layers]
        if maker := self.inner.spec and self.inner.spec.entry_point:
            modules.append(maker.partition(":")[0] if isinstance(maker, str) else getattr(maker, "__module__", ""))
        model = Path(str(getattr(self.inner, "fullpath", "")))
        lasting = model.is_file() and model.parent != Path(tempfile.gettempdir())
        return [*[model] * lasting, *source_files(filter(None, modules))]

    def another(self, env: Env) -> Handle:
        return type(self)(env)

    def reset(self, seed: int, changes: Changes, options: dict[str, Any] | None) -> tuple[Any, dict[str, Any]]:
        return self.env.reset(seed=seed, options=options)

    def apply(self, changes: Changes) -> None:
        raise NotImplementedError

    def step(self, action: Any) -> Any:
        return self.env.step(action)

    def step_finely(self, actions: np.ndarray, ages: frozenset[int], recent: np.ndarray) -> Any:
        """A control step with an action for each physics step. Puts the observations of `ages` in `recent`."""
        raise NotImplementedError

    def render(self) -> np.ndarray:
        if "rgb_array" not in self.env.metadata.get("render_modes", ()):
            raise InputError("this environment cannot draw itself as an image")
        mode, self.inner.render_mode = self.inner.render_mode, "rgb_array"
        try:
            return np.asarray(self.inner.render())
        finally:
            self.inner.render_mode = mode  # LunarLander adds particles to its world while it has one

    def mujoco(self) -> tuple[Any, Any] | None:
        return None

    def close(self) -> None:
        self.env.close()


class Lander(Handle):
    """LunarLander. Its wind and engines have no SI units: they are in the environment's own."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        inner = self.inner
        self._own_wind, self._own_turbulence = inner.enable_wind, inner.turbulence_power
        self.parameters = {
            "gravity": scalar(-inner.gravity, "m/s^2", least=0.0),
            "wind": scalar(inner.wind_power * inner.enable_wind, least=0.0),
            "engine_power": Parameter(np.ones((2, 1)), "factor", bodies=("main", "side"), least=0.0),
            "force": Parameter(np.zeros((1, 2)), "N"),
            "kick": Parameter(np.zeros((1, 2)), "m/s", momentary=True),
        }
        # The engines' power is a constant of the module, so this lander's `step` gets its own copy of those.
        self._constants = dict(vars(sys.modules["gymnasium.envs.box2d.lunar_lander"]))
        self._engines = {name: self._constants[name] for name in ("MAIN_ENGINE_POWER", "SIDE_ENGINE_POWER")}
        if "MAIN_ENGINE_POWER" in type(inner).step.__code__.co_names:
            inner.step = types.MethodType(with_globals(type(inner).step, self._constants), inner)
        else:
            del self.parameters["engine_power"]
        self._force = (0.0, 0.0)

    def reset(self, seed: int, changes: Changes, options: dict[str, Any] | None) -> tuple[Any, dict[str, Any]]:
        inner, self._force = self.inner, (0.0, 0.0)
        lasting = {name: p.nominal for name, p in self.parameters.items() if not p.momentary} | dict(changes)
        self.apply(lasting)
        if not self._own_wind:  # its own wind would draw from the stream that shapes the engines' scatter
            inner.enable_wind = False
        start = self.env.reset(seed=seed, options=options)
        if not self._own_wind:
            inner.wind_idx, inner.torque_idx = generator(seed, "wind").integers(-9999, 9999, 2).tolist()
        self.apply(lasting)
        return start

    def apply(self, changes: Changes) -> None:
        inner = self.inner
        for name, value in changes.items():
            if name == "gravity":
                inner.gravity = -float(value[0, 0])
                inner.world.gravity = (0, inner.gravity)
            elif name == "wind":
                inner.wind_power, nominal = float(value[0, 0]), self.parameters["wind"].nominal[0, 0]
                inner.enable_wind = self._own_wind or inner.wind_power > 0
                inner.turbulence_power = self._own_turbulence * inner.wind_power / (nominal or 15.0)
            elif name == "engine_power":
                self._constants.update(
                    zip(self._engines, (value[:, 0] * [*self._engines.values()]).tolist(), strict=True)
                )
            elif name == "force":
                self._force = tuple(value[0].tolist())
            else:
                inner.lander.linearVelocity += tuple(value[0].tolist())

    def step(self, action: Any) -> Any:
        if any(self._force):
            self.inner.lander.ApplyForceToCenter(self._force, True)
        return self.env.step(action)
