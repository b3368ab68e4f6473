"""Reading a trainer's file key by key. A key that is neither read nor listed here stops the run."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from robustrl_ros.core.errors import InputError, Place

_TERM = r"observations(/[^/]+){1,3}"
_ROBOT = r"scene/(entities/)?[^/]+"
_ACTUATOR = rf"{_ROBOT}/(articulation/)?actuators/[^/]+(/base_cfg)?"
_ASSET = rf"{_TERM}/params/asset_cfg/(?!joint_)\w+_(names|ids)"  # the known terms read no body, site or tendon
_ACTOR = r"(policy|actor|student)"

HARMLESS: dict[str, tuple[str, ...]] = {
    "deploy.yaml": (
        "commands",  # the limits of the operator's stick; here the task gives the command
        rf"{_TERM}/params/(command_name|action_name)",  # there is one of each
        rf"{_TERM}/params/asset_cfg/(name|preserve_order)",  # `joint_ids` is their result
        _ASSET,
    ),
    "metadata": (
        "run_path|command_names|author|description|licen[cs]e|version|date",
        r"(onnx|onnxruntime|pkg)\..+",  # notes that converters leave
    ),
    "env.yaml": (
        # What the policy was trained to do
        "rewards|terminations|curriculum|metrics|episode_length_s|is_finite_horizon|scale_rewards_by_dt|auto_reset",
        r"commands/[^/]+/(?!class_type$)[^/]+|\w+_link_names?|joint_names",
        # Training's randomisation, noise and delays; here, shifts do that
        "events|seed",
        rf"{_TERM}/(noise|delay_\w+|params/biased)|observations/[^/]+/(enable_corruption|nan_\w+)",
        rf"{_ACTUATOR}/\w*delay\w*",
        # The trainer's world, and its model of the robot; here, the task's are used
        r"sim/(?!(dt|mujoco)$)[^/]+|sim/mujoco/(?!timestep$)[^/]+",
        rf"{_ROBOT}/(class_type|prim_path|articulation_root_prim_path|spawn|spec_fn|collision_group|sort_actuators)",
        rf"{_ROBOT}/(lights|cameras|textures|materials|meshes|geoms|collisions|sensors)",
        rf"{_ROBOT}/(init_state/(pos|rot|lin_vel|ang_vel)|(articulation/)?soft_joint_pos_limit_factor)",
        rf"{_ACTUATOR}/(\w*(effort|velocity)_limit\w*|saturation_effort|armature|\w*friction\w*|viscous_damping)",
        rf"{_ACTUATOR}/([XY][12]|F[sd]|Va)",  # Unitree's curves of torque and friction
        r"scene/(?!(robot|entities)$)[^/]+|scene/entities/(?!robot$)[^/]+",
        # What only the critic or a teacher sees
        r"observations/(?!(policy|actor)$)[^/]+",
        _ASSET,
        # Display and logging
        "viewer|ui_window_class_type|recorders|video_recorder|xr|teleop_devices|isaac_teleop|log_dir|compute_final_obs",
        r"(num_)?rerenders?_on_reset|wait_for_textures|\w*io_descriptors\w*|.+/(debug_vis|\w+_debug_print)",
        # Read only where another key does not override them
        r"actions/[^/]+/(offset|preserve_order)",
        rf"{_TERM}/(history_length|flatten_history_dim|params/action_name|params/asset_cfg/(joint_ids|preserve_order))",
    ),
    "agent.yaml": (
        # How it was trained, and logged
        "seed|device|num_steps_per_env|max_iterations|algorithm|class_name|check_for_nan|torch_compile_mode",
        "init_at_random_ep_len|compute_final_obs|multi_gpu",
        r"save_interval|experiment_name|run_name|logger|(wandb|neptune)_\w+|upload_model|resume|load_(run|checkpoint)",
        # What is not exported: the critic, a teacher and the noise of exploration
        rf"critic|teacher|policy/(critic|teacher)_\w+|obs_groups/(?!{_ACTOR}$)[^/]+",
        rf"{_ACTOR}/(init_noise_std|noise_std_type|state_dependent_std|stochastic|distribution_cfg)",
        # What the network's file holds itself
        rf"{_ACTOR}/(class_name|rnn_hidden_\w+|rnn_num_layers)",
        "empirical_normalization",  # read only where the actor has no flag of its own
    ),
}
"""For each file, the paths of the keys that change neither what the network reads nor what its outputs do."""


def is_harmless(kind: str, place: Place) -> bool:
    """Whether the key is on that file's list, and with it all that lies under it."""
    return bool(re.fullmatch("|".join(HARMLESS[kind]), "/".join(map(str, place))))


def _no_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Bound = Annotated[float, BeforeValidator(_no_switch)]
Number = Annotated[Bound, Field(allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0)]
Count = Annotated[int, BeforeValidator(_no_switch), Field(ge=0)]
Range = Annotated[list[Bound], Field(min_length=2, max_length=2)]

_adapter = functools.cache(TypeAdapter)


def as_type(value: Any, kind: Any, *place: str | int) -> Any:
    """`value` as a `kind`. Numbers and switches may be in quotes."""
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].replace("Input should", "should").replace("Value error, ", "").partition(", unable")[0]
        raise InputError(f"{problem}, not {str(first['input'])[:80]!r}", *place) from None


class Section:
    """A mapping in a file, which remembers the keys that were read."""

    def __init__(self, data: Any, place: Place = (), read: set[Place] | None = None) -> None:
        if not isinstance(data, dict):
            raise InputError(f"expected `key: value` pairs, not {str(data)[:80]!r}", *place)
        self.data, self.place = data, place
        self._read = set() if read is None else read

    def __contains__(self, key: str) -> bool:
        """Isaac Lab writes a setting that was left out as `{}`."""
        return self.data.get(key) not in (None, {})

    def get(self, key: str, kind: Any, default: Any = None) -> Any:
        self._read.add((*self.place, key))
        return as_type(self.data[key], kind, *self.place, key) if key in self else default

    def need(self, key: str, kind: Any) -> Any:
        if key not in self:
            raise InputError(f"the key {key!r} is missing", *self.place)
        return self.get(key, kind)

    def part(self, key: str) -> Section:
        """Empty where there is none. A list's keys are its indices."""
        data = self.data[key] if key in self else {}
        return Section(dict(enumerate(data)) if isinstance(data, list) else data, (*self.place, key), self._read)

    def parts(self) -> dict[str, Section]:
        return {key: self.part(key) for key, value in self.data.items() if isinstance(value, dict) and value}

    def error(self, problem: str, *keys: str) -> InputError:
        return InputError(problem, *self.place, *keys)

    def skip(self) -> None:
        """For a part that is refused as a whole."""
        self._read.add(self.place)

    def unread(self, kind: str) -> Iterator[str]:
        """The keys that have a value, and were neither read nor listed as harmless."""
        for key, value in self.data.items():
            place = (*self.place, key)
            if place in self._read or value in (None, {}, []):
                continue
            opened = any(read[: len(place)] == place for read in self._read)
            if not opened and is_harmless(kind, place):
                continue
            if opened or isinstance(value, dict):
                yield from self.part(key).unread(kind)
            else:
                yield ".".join(map(str, place))[:120]
