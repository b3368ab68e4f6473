"""A bare network on a Gymnasium environment: a torch module, or an ONNX or TorchScript export."""

from __future__ import annotations

from pathlib import Path

from robustrl_ros.core.arrays import Array, namespace
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.state import State
from robustrl_ros.policies.base import Policy, PolicySource
from robustrl_ros.policies.networks import Network, load_network, network_files, why_no_gradient
from robustrl_ros.policies.ports import Ports


def input_width(ports: Ports) -> int:
    return sum(signal.size for signal in ports.observations.values())


class FlatPolicy(Policy):
    """The network maps the flattened observation to the action, or to a score for each discrete choice."""

    def __init__(self, network: Network, ports: Ports) -> None:
        self.network, self.ports = network, ports
        if (network.inputs, network.outputs) != (input_width(ports), ports.outputs):
            what = "scores" if ports.action.kind == "discrete" else "actions"
            raise InputError(
                f"the network takes observations ({network.inputs},) and gives ({network.outputs},), but this "
                f"environment gives observations ({input_width(ports)},) and takes {what} ({ports.outputs},)"
            )

    def _output(self, signals: Signals, state: State) -> Array:
        parts = [x.reshape(len(x), -1) for x in self.ports.observe(signals).values()]
        return self.network(namespace(parts[0]).concatenate(parts, axis=1), state)

    def act(self, signals: Signals, state: State) -> Signals:
        return self.ports.decide(self._output(signals, state))

    def forward(self, signals: Signals, state: State) -> Signals:
        return self.ports.drive(self._output(signals, state))


class ExportSource(PolicySource):
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.stem

    def files(self) -> list[Path]:
        return network_files(self.path.name, self.path.parent)

    def reads(self, interface: Interface) -> frozenset[str]:
        if interface.robot:
            raise InputError(f"on a robot, {self.path.name} needs a card that says what it reads and drives")
        return Ports(interface).reads

    def methods(self) -> frozenset[str]:
        return frozenset() if self.why_no_gradient() else frozenset({"forward"})

    def why_no_gradient(self) -> str:
        return why_no_gradient(self.path.name, self.path.parent)

    def load(self, interface: Interface) -> Policy:
        ports = Ports(interface)
        return FlatPolicy(load_network(self.path.name, self.path.parent, input_width(ports), []), ports)
