"""The options that several commands share."""

from typing import Annotated

import typer

from robustrl_ros.core.errors import InputError, choose

Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change the scenario, as in shifts.0.severity=40ms."),
]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Let it import the Python modules beside it and here, and start its node.")
]
NodeCommand = Annotated[
    str | None, typer.Option("--node", metavar="COMMAND", help="Your own program, in the policy's place.")
]
NodeCommands = Annotated[
    list[str] | None, typer.Option("--node", metavar="COMMAND", help="Your own program, as a policy. Repeat it.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what an earlier run left in --out.")]
Plant = Annotated[str | None, typer.Option(metavar="sim|real", help="In place of the scenario's.")]
Untested = Annotated[
    bool,
    typer.Option(
        "--allow-untested-severity",
        help="On hardware: skip the shifts' simulated pass and their rise, and accept the scenario's own caps.",
    ),
]
FailedRehearsal = Annotated[
    bool, typer.Option("--allow-failed-rehearsal", help="On hardware: arm a policy that fails in simulation.")
]
UnsafeNetwork = Annotated[
    bool, typer.Option("--unsafe-network", help="Obey the ROS environment, which may reach a real robot.")
]


def with_plant(overrides: list[str] | None, plant: str | None) -> list[str]:
    return [*(overrides or ()), *([f"plant={choose('plant', plant, ('sim', 'real'))}"] if plant else ())]


def typed_nodes(commands: list[str] | None) -> list[str]:
    """As policies."""
    from robustrl_ros.policies.node import typed_node

    try:
        return [typed_node(command) for command in commands or ()]
    except InputError as error:
        raise InputError(error.problem, "--node") from None


def with_node(overrides: list[str] | None, command: str | None) -> list[str]:
    if command is not None and any(each.partition("=")[0].strip().lower() == "policy" for each in overrides or ()):
        raise InputError("it takes the policy's place, so leave out --set policy", "--node")
    return [
        *(f"policy={policy}" for policy in typed_nodes([command] if command is not None else [])),
        *(overrides or ()),
    ]
