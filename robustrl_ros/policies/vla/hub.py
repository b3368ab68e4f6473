"""Loading pretrained models by name or from a folder. No code and no pickle is ever loaded with one."""

from __future__ import annotations

import contextlib
import importlib.util
import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.options import Options
from robustrl_ros.core.plugins import require

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def need_libraries() -> None:
    for module in ("torch", "transformers", "peft"):
        require(module, "vla", "this VLA, on Python 3.11 or later,")


def locate_models(options: Options, keys: Iterable[str], folder: Path) -> None:
    """Under each of `keys`, a folder is made absolute, and a hub name stays as it is."""
    for key in keys:
        if (typed := getattr(options, key)) is None:
            continue
        if (path := folder / Path(typed).expanduser()).is_dir():
            setattr(options, key, str(path.resolve()))
        elif not _HUB_NAME.fullmatch(typed):
            raise InputError(f"there is no folder {path}, and {typed!r} is not a hub name such as owner/model", key)


def local_files(*names: str | None, weights: bool = False) -> list[Path]:
    """Of those that are folders: settings, tokenizers and normalisers. Whole models' weights can be gigabytes."""
    patterns = ("*.json", "*.safetensors" if weights else "*processor*.safetensors", "adapter_*", "tokenizer*")
    found = (file for name in names if name for pattern in patterns for file in sorted(Path(name).glob(pattern)))
    return list(dict.fromkeys(file for file in found if file.is_file()))


@contextlib.contextmanager
def fetching(name: str) -> Iterator[None]:
    if importlib.util.find_spec("transformers"):  # LeRobot's smaller policies do without
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        importlib.import_module("tqdm").tqdm.set_lock(threading.RLock())  # a worker that is killed would leak its own
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the hub's clients raise a dozen kinds
        reason = str(error).strip().partition("\n")[0][:300]
        advice = (
            "Check that the folder holds what `save_pretrained` wrote, with weights as safetensors"
            if Path(name).is_dir()
            else f"Check the name and the connection, or run `hf download {name} --local-dir DIR` where there is one "
            "and give DIR in its place. A gated model needs `hf auth login`"
        )
        raise InputError(f"cannot load the model {name} ({type(error).__name__}: {reason}). {advice}") from None


def load_model(kind: Any, name: str, **settings: Any) -> Any:
    """Weights that the files lack would be left random, so that is an error."""
    with fetching(name):
        model, found = kind.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, output_loading_info=True, **settings
        )
    if missing := sorted(key for key in found["missing_keys"] if "pooler" not in key):
        raise InputError(f"{name} is not a whole {type(model).__name__}: it lacks {len(missing)}, such as {missing[0]}")
    return model.eval().requires_grad_(False)


def with_adapter(model: Any, name: str) -> Any:
    """`model` with a peft adapter merged into it."""
    import peft

    with fetching(name), warnings.catch_warnings():
        if not Path(name).is_dir():
            from huggingface_hub import snapshot_download

            name = snapshot_download(name, allow_patterns=["adapter_config.json", "adapter_model.safetensors"])
        if not Path(name, "adapter_model.safetensors").is_file():
            raise InputError(f"{name} has no adapter_model.safetensors; write it with peft's `save_pretrained`")
        warnings.filterwarnings("error", message=".*missing adapter keys")  # it would run as the base model
        return peft.PeftModel.from_pretrained(model, name).merge_and_unload().eval().requires_grad_(False)
