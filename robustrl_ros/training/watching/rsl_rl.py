"""An export, made from one of the `model_N.pt` files that rsl_rl saves while it trains.

Such a file has only weights. The layout of releases 2, 3 and 4 to 6 is told by its keys, and the rest is in
`params/agent.yaml`. Only a plain perceptron is followed; any other actor is refused.
"""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import Any

from robustrl_ros.core.errors import InputError, some
from robustrl_ros.core.plugins import require
from robustrl_ros.policies.exports.files import find_export, read_side_file

EPSILON = 1e-2  # that its normaliser adds to a deviation
_OPERATORS = {"elu": "Elu", "selu": "Selu", "relu": "Relu", "lrelu": "LeakyRelu", "tanh": "Tanh", "sigmoid": "Sigmoid"}
_LAYER = re.compile(r"(?:actor|student|mlp)\.(\d+)\.(weight|bias)")
_NORMALISER = re.compile(r"(?:actor_|student_)?obs_normalizer\.(_mean|_std|_var|count)")
_UNUSED = re.compile(r"(critic|teacher|memory_[ct]).*|(distribution\.)?(log_)?std(_param)?")
_CLASSES = ("ActorCritic", "StudentTeacher", "MLPModel")


def is_checkpoint(path: Path) -> bool:
    return bool(re.fullmatch(r"model_\d+\.pt", path.name)) and (path.parent / "params" / "agent.yaml").is_file()


def _activation(agent: Path) -> str:
    stated = read_side_file(agent).data
    actor: dict[str, Any]
    actor = next((stated[key] for key in ("student", "actor", "policy") if isinstance(stated.get(key), dict)), {})
    spread = actor.get("distribution_cfg") or {}
    classes = {str(own.get("class_name") or "").rpartition(":")[2] for own in (actor, spread)}
    others = sorted(classes - {"", "GaussianDistribution", *_CLASSES})
    others += [key for key in ("state_dependent_std", "network_cfg") if actor.get(key)]
    if (activation := str(actor.get("activation")).lower()) not in _OPERATORS:
        others.append(f"the activation {activation}")
    if others:
        raise InputError(f"{agent} has {some(others)}, so its weights are not read here; watch its exports instead")
    return _OPERATORS[activation]


def _weights(path: Path) -> dict[str, Any]:
    import torch

    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        actor = next(
            saved[f"{key}_state_dict"] for key in ("student", "actor", "model") if f"{key}_state_dict" in saved
        )
        return {**actor, **{f"obs_normalizer.{key}": x for key, x in saved.get("obs_norm_state_dict", {}).items()}}
    except FileNotFoundError:
        raise
    except Exception as error:  # torch has many, for a file that is cut short or holds code
        raise InputError(f"{path} is not whole, or is not only rsl_rl's weights: {type(error).__name__}") from None


def export(path: Path, into: Path) -> Path:
    """Writes the run's settings and the network, as its trainer would export them."""
    require("torch", "rl", "a checkpoint of rsl_rl")
    from robustrl_ros.policies.networks.onnx_network import read_onnx
    from robustrl_ros.training.onnx_graph import OBSERVATION, OnnxGraph

    activation, weights = _activation(path.parent / "params" / "agent.yaml"), _weights(path)
    if others := [key for key in weights if not any(x.fullmatch(key) for x in (_LAYER, _NORMALISER, _UNUSED))]:
        raise InputError(f"{path} has {some(others)}, so it is no plain perceptron; watch its exports instead")
    layers = {(int(found[1]), found[2]): x for key, x in weights.items() if (found := _LAYER.fullmatch(key))}
    spread = {found[1]: x for key, x in weights.items() if (found := _NORMALISER.fullmatch(key))}
    if not (numbers := sorted({number for number, _ in layers})) or len(layers) != 2 * len(numbers):
        raise InputError(f"{path} has no actor that is a plain perceptron")
    graph = OnnxGraph()
    x = graph.standardised(spread["_mean"], spread["_std"] + EPSILON) if spread else OBSERVATION
    for number in numbers:
        x = graph("Gemm", x, layers[number, "weight"], layers[number, "bias"], transB=1)
        x = graph(activation, x) if number != numbers[-1] else x
    shutil.copytree(path.parent / "params", into / "params")
    (into / "exported").mkdir()
    exported = find_export(path.parent).network  # mjlab keeps some settings only in its own export
    metadata = read_onnx(exported).metadata_props if exported and exported.suffix == ".onnx" else ()
    sizes = layers[numbers[0], "weight"].shape[1], len(layers[numbers[-1], "bias"])
    graph.write(into / "exported/policy.onnx", sizes[0], x, sizes[1], metadata={x.key: x.value for x in metadata})
    return into
