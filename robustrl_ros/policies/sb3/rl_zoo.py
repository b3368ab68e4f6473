"""The settings that RL Zoo saves with a run. Each is followed, is known not to change acting, or stops the run."""

from __future__ import annotations

import ast
import re
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from robustrl_ros.core.documents import MAX_BYTES
from robustrl_ros.core.errors import InputError
from robustrl_ros.policies.sb3.files import reading

ARGS, CONFIG, KWARGS = "args.yml", "config.yml", "env_kwargs.yml"
_WRAPPERS = ("env_wrapper", "vec_env_wrapper")
FOLLOWED = {
    ARGS: frozenset({"algo", "env", "env_kwargs", "hyperparams"}),
    CONFIG: frozenset({"env_kwargs", "frame_stack", "normalize", *_WRAPPERS}),
    "normalize": frozenset({"norm_obs", "norm_obs_keys", "clip_obs", "epsilon"}),
}
_HARMLESS = {
    # Where and how long it trained, its logs, the search for hyperparameters, and how checkpoints were chosen.
    ARGS: """command conf_file device eval_env_kwargs eval_episodes eval_freq gym_packages log_folder log_interval
        max_total_trials n_eval_envs n_evaluations n_jobs n_startup_trials n_timesteps n_trials no_optim_plots
        num_threads optimization_log_path optimize_hyperparameters progress pruner sampler save_freq save_replay_buffer
        saved_hyperparams seed storage study_name tensorboard_log track trained_agent trial_id truncate_last_trajectory
        uuid vec_env verbose wandb_entity wandb_group wandb_project_name wandb_tags yaml_file""",
    # How it learned and explored. `policy`, `policy_kwargs` and `use_sde` shape the network, and the zip holds them.
    CONFIG: """action_noise batch_size buffer_size callback cg_damping cg_max_steps clip_range clip_range_vf device
        ent_coef exploration_final_eps exploration_fraction exploration_initial_eps gae_lambda gamma
        goal_selection_strategy gradient_steps learning_rate learning_starts line_search_max_iter
        line_search_shrinking_factor max_episode_length max_grad_norm model_class monitor_kwargs n_critic_updates n_envs
        n_epochs n_sampled_goal n_steps n_timesteps noise_std noise_type normalize_advantage online_sampling
        optimize_memory_usage policy policy_delay policy_kwargs replay_buffer_class replay_buffer_kwargs rms_prop_eps
        rollout_buffer_class rollout_buffer_kwargs sde_sample_freq seed stats_window_size sub_sampling_factor
        target_entropy target_kl target_noise_clip target_policy_noise target_update_interval tau tensorboard_log
        train_freq use_rms_prop use_sde use_sde_at_warmup verbose vf_coef""",
    "normalize": "clip_reward gamma norm_reward training",
    "env_kwargs": "disable_env_checker render_mode",
}
HARMLESS = {place: frozenset(words.split()) for place, words in _HARMLESS.items()}
_POLICY_OF = {"ddpg": "td3", "trpo": "a2c"}  # these save the policy of another algorithm
_MAX_VALUES = 10_000


@dataclass(frozen=True)
class _Object:
    """A Python object in the file, which is not built."""

    tag: str


class _Loader(yaml.SafeLoader):
    def construct_python(self, tag: str, node: Any) -> Any:
        if tag == "tuple":
            return self.construct_sequence(node, deep=True)
        if tag == "object/apply:collections.OrderedDict":
            return dict(*self.construct_sequence(node, deep=True))
        return _Object(tag)


_Loader.add_multi_constructor("tag:yaml.org,2002:python/", _Loader.construct_python)


def _read(path: Path) -> dict[str, Any]:
    with reading(path, f"RL Zoo's {path.name}"), path.open("rb") as file:
        if len(content := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise InputError(f"larger than the limit of {MAX_BYTES:,} bytes")
        try:
            settings = yaml.load(content, _Loader)
        except yaml.YAMLError as error:
            raise InputError(f"not valid YAML: {' '.join(str(error).split())[:200]}") from None
        if not isinstance(settings, dict) and (settings is not None or path.name != KWARGS):
            raise InputError("the file is empty" if settings is None else "expected `key: value` lines")
        return {str(key): x for key, x in (settings or {}).items() if x is not None}


def _plain(value: Any, what: str) -> Any:
    """`value`, if it is data of a modest size. Aliases can make a short file vast."""
    waiting = [value]
    for _ in range(_MAX_VALUES):
        if not waiting:
            return value
        if isinstance(part := waiting.pop(), dict | list | tuple):
            waiting += part.values() if isinstance(part, dict) else part
        elif not isinstance(part, str | int | float | None):
            raise InputError(f"{what} holds {getattr(part, 'tag', type(part).__name__)}, which is not plain data")
    raise InputError(f"{what} holds more than the limit of {_MAX_VALUES:,} values")


def _pairs(value: Any, what: str) -> dict[str, Any]:
    """A mapping, or the Python that RL Zoo would evaluate for one, which is only parsed here."""
    if isinstance(value, str):
        try:
            node = ast.parse(value.strip(), mode="eval").body
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "dict" and not node.args:
                value = {word.arg: ast.literal_eval(word.value) for word in node.keywords}
            else:
                value = ast.literal_eval(node)
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            raise InputError(f"{what} is {value[:200]!r}, which is code and is not run") from None
    if not isinstance(_plain(value, what), dict):
        raise InputError(f"{what} should be `key: value` pairs, not {reprlib.repr(value)}")
    return {str(key): x for key, x in value.items()}


def _check_known(settings: Mapping[str, Any], place: str, what: object) -> None:
    for key in sorted(settings.keys() - FOLLOWED[place] - HARMLESS[place]):
        raise InputError(
            f"{what} has {key}: {reprlib.repr(settings[key])}, which is not a known setting of RL Zoo's. If it changes "
            "neither what the policy sees nor what its actions do, take it out of the file"
        )


def _unversioned(env: str) -> str:
    """The same for `gym:module:space/Name-v1` and `Name-v2`, and for a task of ours and its Gymnasium id."""
    name = re.sub(r"-v\d+$", "", env.rpartition(":")[2].strip().lower())
    return name.rpartition("/")[2] if ":" in env or "-v" in env else name.replace("/", "")


class ZooRun:
    def __init__(self, folder: Path) -> None:
        self.folder, self.config = folder, folder / CONFIG
        self.files = [file for name in (CONFIG, ARGS, KWARGS) if (file := folder / name).is_file()]
        if self.config not in self.files:
            raise InputError(
                f"{folder / ARGS} is RL Zoo's, but its {CONFIG} was left behind. That file says whether the policy "
                "needs wrappers, a frame stack or statistics; put it back"
            )
        config, args = _read(self.config), _read(folder / ARGS) if folder / ARGS in self.files else {}
        _check_known(config, CONFIG, self.config)
        _check_known(args, ARGS, folder / ARGS)
        typed = _pairs(args.get("hyperparams", {}), f"hyperparams in {folder / ARGS}") if args else {}
        _check_known(typed, CONFIG, f"hyperparams in {folder / ARGS}")
        for key in sorted(typed.keys() & FOLLOWED[CONFIG] - {"env_kwargs"}):
            if typed[key] != config.get(key):
                raise InputError(
                    f"{folder / ARGS} gives {key} as {reprlib.repr(typed[key])}, but {self.config} as "
                    f"{reprlib.repr(config.get(key))}"
                )
        self.env, self.algorithm = (str(_plain(args.get(key, ""), f"{key} in {ARGS}")) for key in ("env", "algo"))
        if self.algorithm == "her":  # an algorithm of its own before Stable-Baselines3 1.1
            self.algorithm = str(_plain(config.get("model_class", ""), f"model_class in {CONFIG}"))
        self.wrappers = {key: reprlib.Repr().repr1(config[key], 3) for key in _WRAPPERS if config.get(key)}
        self.wrappers |= {key: config[key][:200] for key in self.wrappers if isinstance(config[key], str)}
        self.frames = config.get("frame_stack", 1)
        if type(self.frames) is not int or not 1 <= self.frames <= 1000:
            raise InputError(f"{self.config}: frame_stack should be from 1 to 1000, not {reprlib.repr(self.frames)}")
        self.normalize = self._normalize(config.get("normalize", False))
        sources = {CONFIG: config.get("env_kwargs"), ARGS: args.get("env_kwargs", typed.get("env_kwargs"))}
        self.kwargs = self._kwargs(sources | {KWARGS: _read(folder / KWARGS) if folder / KWARGS in self.files else {}})

    def _normalize(self, value: Any) -> dict[str, Any]:
        """`VecNormalize`'s arguments for observations, as far as they are stated."""
        what = f"normalize in {self.config}"
        if isinstance(value, bool):
            return {"norm_obs": value}
        _check_known(stated := _pairs(value, what), "normalize", what)
        return {"norm_obs": True} | {key: x for key, x in stated.items() if key in FOLLOWED["normalize"]}

    def _kwargs(self, sources: dict[str, Any]) -> dict[str, Any]:
        stated = {name: _pairs(x, f"env_kwargs in {self.folder / name}") for name, x in sources.items() if x}
        stated = {n: {k: x for k, x in own.items() if k not in HARMLESS["env_kwargs"]} for n, own in stated.items()}
        first = next(iter(stated), "")
        for name, kwargs in stated.items():
            if kwargs != stated[first]:
                raise InputError(f"{self.folder / first} gives env_kwargs as {stated[first]}, but {name} as {kwargs}")
        return stated.get(first, {})

    def check_algorithm(self, algorithm: str, checkpoint: Path) -> None:
        if _POLICY_OF.get(self.algorithm, self.algorithm) not in ("", algorithm):
            raise InputError(
                f"{self.folder / ARGS} says algo: {self.algorithm}, but {checkpoint.name} was trained by {algorithm}"
            )

    def trained_on(self, task: str) -> bool:
        """In any version."""
        return not self.env or _unversioned(task) == _unversioned(f"gym:{self.env}")

    def task_options(self, stated: Mapping[str, Any]) -> Mapping[str, Any]:
        """A Gymnasium task's. What the scenario states comes first: it asks for a test in another environment."""
        options, kwargs = {str(key).lower(): x for key, x in stated.items() if x is not None}, dict(self.kwargs)
        if steps := kwargs.pop("max_episode_steps", None):
            options.setdefault("max_steps", steps)
        if kwargs:
            options["kwargs"] = kwargs | dict(options.get("kwargs", {}))
        return options if self.kwargs else stated


def _is_zoo(folder: Path) -> bool:
    """Other programs write files of these names too."""
    for name, mark in ((ARGS, b"algo"), (CONFIG, b"n_timesteps")):
        if (folder / name).is_file():
            with reading(folder / name, f"RL Zoo's {name}"), (folder / name).open("rb") as file:
                if re.search(rb"\b%s\b" % mark, file.read(MAX_BYTES)):
                    return True
    return False


def find_zoo_run(checkpoint: Path) -> ZooRun | None:
    """RL Zoo puts its settings in a subfolder that is named for the environment. On a hub they lie beside the zip."""
    home = checkpoint.parent
    near = {file.parent for name in (ARGS, CONFIG) for file in (*home.glob(name), *home.glob(f"*/{name}"))}
    # A subfolder with a checkpoint of its own is another run's.
    folders = [folder for folder in sorted(near) if folder == home or not any(folder.glob("*.zip"))]
    folders = [folder for folder in folders if _is_zoo(folder)]
    if (own := home / checkpoint.stem) in folders:
        return ZooRun(own)
    if len(folders) > 1:
        raise InputError(
            f"{' and '.join(map(str, folders[:5]))} each hold settings of RL Zoo's, and nothing shows which are those "
            f"of {checkpoint.name}. Give each run a folder of its own"
        )
    return ZooRun(folders[0]) if folders else None
