"""What a Stable-Baselines3 zip and its `VecNormalize` file say, read without torch and without running either."""

from __future__ import annotations

import base64
import json
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.policies.preprocessing import Statistics
from robustrl_ros.policies.sb3 import pickles
from robustrl_ros.policies.sb3.last_observations import LastObservations

MAX_WEIGHTS = 1_000_000_000  # bytes, unpacked
_FAMILIES = {
    "stable_baselines3.common.policies": "ppo", "stable_baselines3.dqn.policies": "dqn",
    "stable_baselines3.sac.policies": "sac", "stable_baselines3.td3.policies": "td3",
}  # fmt: skip
LOAD_IT_YOURSELF = "load the model in Python and pass it as the policy, or name it as module:attribute"


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Whatever shape a damaged file has, the message names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error.problem}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path} is not a whole zip file (cut short, or a Git LFS pointer?): {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:
        raise InputError(f"{path} is not {what}: {type(error).__name__}: {str(error)[:200]}") from None


def read_entry(path: Path, name: str, limit: int) -> bytes:
    with zipfile.ZipFile(path) as archive:
        if name not in archive.namelist():
            cause = "it is from the TensorFlow Stable-Baselines" if "parameters" in archive.namelist() else None
            raise InputError(cause or f"it has no {name!r} inside, so Stable-Baselines3's `save` did not write it")
        if archive.getinfo(name).file_size > limit:
            raise InputError(f"its {name!r} is larger than the limit of {limit:,} bytes")
        with archive.open(name) as entry:
            return entry.read(limit)


class Checkpoint:
    """Only what acting needs is decoded. Schedules, buffers and optimisers are never looked at."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path, "a Stable-Baselines3 checkpoint"):
            self._data = json.loads(read_entry(path, "data", pickles.MAX_BYTES))
            policy_class = self._entry("policy_class")
            self.policy_class = pickles.named(policy_class)
            self.algorithm = _algorithm(self.policy_class)
            if self.algorithm == "ppo" and "clip_range" not in self._data:
                self.algorithm = "a2c"
            self.observation_space = pickles.space(self._entry("observation_space"))
            self.action_space = pickles.space(self._entry("action_space"))
            self.policy_kwargs = pickles.mapping(self._entry("policy_kwargs") or {})
            self.seed, self.use_sde = int(self._data.get("seed") or 0), bool(self._data.get("use_sde"))
            self.envs, self.start = int(self._data.get("n_envs") or 1), self._data.get("start_time")
            steps, total = int(self._data.get("num_timesteps") or 0), self._data.get("_total_timesteps")
            seen, original = (_observation(self._entry(key)) for key in ("_last_obs", "_last_original_obs"))
            self.last = LastObservations(seen, original, self.algorithm in ("ppo", "a2c"), steps, bool(total))
            # `learn` updates its progress after a rollout, so a callback saves one that is out of date.
            progress = float(self._data.get("_current_progress_remaining") or 0)
            self.between_rollouts = bool(total) and math.isclose(progress, 1 - steps / total, abs_tol=1e-12)

    def _entry(self, key: str) -> Any:
        value = self._data.get(key)
        if isinstance(value, dict) and ":serialized:" in value:
            return pickles.read_pickle(base64.b64decode(value[":serialized:"]))
        return value


def _observation(value: Any) -> dict[str, np.ndarray] | None:
    if value is None:
        return None
    keyed = isinstance(value, dict) or pickles.named(value).endswith("OrderedDict")
    return {key: pickles.array(x) for key, x in (pickles.mapping(value) if keyed else {"": value}).items()}


def _algorithm(policy_class: str) -> str:
    module, _, name = policy_class.rpartition(".")
    if module in _FAMILIES and name.endswith("Policy"):
        return _FAMILIES[module]
    if "recurrent" in module:
        raise InputError(
            f"it is a recurrent policy ({policy_class}), whose state must be fed back at each step. Export the actor "
            "to ONNX with its state as further inputs and outputs"
        )
    what = "a class that was pickled with its code" if module.startswith("cloudpickle") else policy_class
    raise InputError(
        f"its policy is {what}, and nothing in a zip is run. DQN, PPO, A2C, SAC, TD3 and DDPG load with their own "
        f"policy classes; for another, {LOAD_IT_YOURSELF}"
    )


class StatisticsFile:
    """What `VecNormalize.save` wrote."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path, "what VecNormalize.save writes"):
            with path.open("rb") as file:
                content = file.read(pickles.MAX_BYTES + 1)
            state = pickles.fields(pickles.read_pickle(content), "VecNormalize's statistics", "VecNormalize")
            moments, self.count = {}, 0.0
            if state["norm_obs"]:
                kept = state["obs_rms"]
                parts = {"": kept} if pickles.named(kept).endswith("RunningMeanStd") else pickles.mapping(kept)
                for key in state.get("norm_obs_keys") or parts:
                    part = pickles.fields(parts[key], "a running mean", "RunningMeanStd")
                    moments[key] = (pickles.array(part["mean"]), pickles.array(part["var"]))
                    self.count = float(pickles.array(part["count"]))
            epsilon, clip = (float(pickles.array(state[key])) for key in ("epsilon", "clip_obs"))
            self.statistics = Statistics.of(moments, epsilon, clip)
            self.settings = {
                "norm_obs": bool(moments),
                "norm_obs_keys": [*moments],
                "epsilon": epsilon,
                "clip_obs": clip,
            }
            self.training, self.last_original = bool(state.get("training")), _observation(state.get("old_obs"))
