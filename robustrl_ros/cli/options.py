"""The options that several commands share."""

from typing import Annotated

import typer

from robustrl_ros.core.errors import choose

Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change the scenario, as in shifts.0.severity=40ms."),
]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Let it import the Python modules beside it and in this folder.")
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
