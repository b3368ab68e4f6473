"""The `params/agent.yaml` of rsl_rl, and what a network's graph shows of the same settings."""

from __future__ import annotations

from typing import TYPE_CHECKING

from robustrl_ros.policies.exports.keys import Count, Positive, Section
from robustrl_ros.policies.exports.settings import OUTPUT_CLIP, Settings
from robustrl_ros.policies.networks.normalisers import onnx_normaliser

if TYPE_CHECKING:
    from onnx import ModelProto

GROUPS = "the groups of observations"
_HIDDEN, _ACTIVATION, _MEMORY = "the hidden layers", "the activation", "the recurrent layer"
_NORMALISED = "whether the observations are normalised"
_ACTIVATIONS = {"Elu": "elu", "Selu": "selu", "Relu": "relu", "LeakyRelu": "lrelu", "Tanh": "tanh"}
_ACTORS = ("student", "actor", "policy")
_STOCK = ("ActorCritic", "ActorCriticRecurrent", "StudentTeacher", "StudentTeacherRecurrent", "MLPModel", "RNNModel")


def read_agent(agent: Section, settings: Settings) -> None:
    values, groups = settings.values, agent.part("obs_groups")
    values[OUTPUT_CLIP] = agent.get("clip_actions", Positive)
    values[GROUPS] = next((groups.get(key, list[str]) for key in _ACTORS if key in groups), None)
    actor = agent.part(next((key for key in _ACTORS if key in agent), "policy"))

    def own(setting: str) -> str:
        return next((key for key in (f"student_{setting}", f"actor_{setting}") if key in actor), setting)

    normalised = actor.get(own("obs_normalization"), bool, agent.get("empirical_normalization", bool))
    shape = {
        _NORMALISED: normalised,
        _HIDDEN: actor.get(own("hidden_dims"), list[Count]),
        _ACTIVATION: actor.get("activation", str, "").lower().replace("leaky_", "l") or None,
        _MEMORY: actor.get("rnn_type", str, "none").lower() if actor.data else None,
    }
    if actor.get("class_name", str, _STOCK[0]).rpartition(":")[2] in _STOCK:  # another class may build other layers
        values |= {key: value for key, value in shape.items() if value is not None}


def read_graph(model: ModelProto, settings: Settings) -> None:
    graph, values = model.graph, settings.values
    operators, weights = {node.op_type for node in graph.node}, {x.name: x.dims for x in graph.initializer}
    widths = []
    for node in graph.node:
        if node.op_type in ("Gemm", "MatMul") and len(shape := weights.get(node.input[1], ())) == 2:
            transposed = any(attribute.name == "transB" and attribute.i for attribute in node.attribute)
            widths.append(shape[0 if transposed else 1])
    values[_MEMORY] = next((kind.lower() for kind in ("LSTM", "GRU") if kind in operators), "none")
    if widths:
        values[_HIDDEN] = [width for width in widths[:-1] if width > 1]
    values[_NORMALISED] = onnx_normaliser(model) is not None
    if len(known := operators & _ACTIVATIONS.keys()) == 1 and "Softplus" not in operators:  # mish has a tanh too
        values[_ACTIVATION] = _ACTIVATIONS[known.pop()]
