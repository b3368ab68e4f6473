"""`robustrl draft`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated

import typer

from robustrl_ros.core.errors import InputError, within


def draft(
    source: Annotated[
        Path, typer.Argument(metavar="EXPORT", help="A run's folder, a file in its params/, or an mjlab .onnx.")
    ],
    joints: Annotated[
        str | None, typer.Option(help="The articulation's joint_names in order, as Isaac Lab prints them.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Where to save the card. By default it is printed.")] = None,
) -> None:
    """Draft a policy card from a trainer's settings, and name what is left to fill in."""
    from robustrl_ros.policies.exports.files import find_export
    from robustrl_ros.policies.exports.to_card import draft_export

    if not source.exists():
        raise InputError(f"there is no {source}")
    result = draft_export(find_export(source.resolve()), None if joints is None else _order(joints))
    if out is None:
        typer.echo(result.text(Path.cwd()), nl=False)
    else:
        try:
            with out.open("x", encoding="utf-8") as file:
                file.write(result.text(out.resolve().parent))
        except OSError as error:
            raise InputError(f"cannot write {out}: {error.strerror}", "--out") from None
        typer.echo(f"Wrote {out}.", err=True)
    for line in result.remarks():
        typer.echo(line, err=True)


def _order(typed: str) -> list[str]:
    from robustrl_ros.robots.robot_file import load_robot

    with within("--joints"):
        order = [load_robot("g1").joint(name) for name in re.findall(r"[^\s,'\"\[\]]+", typed)]
        if not order or len(set(order)) < len(order):
            raise InputError("expected each of the articulation's joints once")
    return order
