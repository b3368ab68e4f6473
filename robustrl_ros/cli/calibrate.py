"""`robustrl calibrate`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robustrl_ros.cli.options import Overrides, TrustCode
from robustrl_ros.cli.study_running import trust
from robustrl_ros.core.documents import yaml_text
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.files import refuse_unsigned, signed, write_file

if TYPE_CHECKING:
    from robustrl_ros.bags.streams import Fit

Bag = Annotated[Path, typer.Argument(help="An .mcap or .db3 file, or a folder of them, such as a run's results.")]


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)


def _describe(fit: "Fit") -> list[str]:
    link = fit.link
    delay = "not measurable" if link.delay is None else f"{link.delay * 1e3:.2f} ms"
    jitter = "not measurable" if link.delay is None and not link.jitter else f"{link.jitter * 1e3:.2f} ms"
    loss = f"{100 * link.loss:.2f} %" if fit.loss_known else "not measurable"
    lines = [
        f"{fit.source}: {link.messages:,} messages at {1 / link.period:.4g} Hz; delay {delay}, "
        f"jitter {jitter}, loss {loss}"
    ]
    for name, own in fit.signals.items():
        bias = "not measurable" if own.bias is None else f"{own.bias:.3g}"
        noise = "not measurable" if own.noise is None else f"{'at most ' * own.at_most}{own.noise:.3g}"
        lines.append(f"  {name}: noise {noise}, bias {bias}")
    return lines


def calibrate(
    bag: Bag,
    out: Annotated[Path | None, typer.Option(help="The scenario to write. Without it, it is printed.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier calibration in --out.")] = False,
    scenario: Annotated[str | None, typer.Option(help="Take the task and the policy from this one.")] = None,
    overrides: Overrides = None,
    topics: Annotated[list[str] | None, typer.Option("--topic", help="Measure only these.")] = None,
    references: Annotated[
        list[str] | None, typer.Option("--reference", metavar="TOPIC=TRUE", help="Measure one against a true copy.")
    ] = None,
    still: Annotated[bool, typer.Option("--still", help="The robot was at rest, so its rates' bias shows.")] = False,
    condition: Annotated[str, typer.Option(help="Of a simulated run: the condition to measure.")] = "shifted",
    trust_code: TrustCode = False,
) -> None:
    """Fit noise, bias, delay, jitter and loss to a bag, and write the scenario that has them."""

    from robustrl_ros.bags import calibration
    from robustrl_ros.bags.reading import BagReader
    from robustrl_ros.bags.survey import Survey
    from robustrl_ros.engine.scenario import find_scenario

    reader, out = BagReader(bag), out and out.expanduser()
    if out and (out.is_dir() or not out.parent.is_dir() or out.suffix.lower() not in (".yaml", ".yml")):
        raise InputError(f"--out must be a .yaml file in a folder that exists, not {out}")
    if out:
        refuse_unsigned(out)
    if out and (out.exists() or out.is_symlink()) and not overwrite:
        raise InputError(f"{out} exists; choose another --out, or pass --overwrite to replace it")
    pairs = [["/" + name.strip().lstrip("/") for name in typed.split("=")] for typed in references or ()]
    if any(len(set(pair)) != 2 or len(pair) != 2 for pair in pairs):
        raise InputError("--reference takes two topics, as in /imu/disrupted=/imu")
    trust(trust_code, find_scenario(scenario).parent if scenario else Path.cwd(), [])
    plan = calibration.unshifted_plan(scenario, overrides or ()) if scenario else None
    survey = Survey(
        reader,
        ["/" + name.lstrip("/") for name in topics or ()],
        {pair[0]: pair[1] for pair in pairs},
        still,
        condition,
    )
    fits = calibration.measured(reader, survey)
    warn(reader.warnings)
    try:
        plan = plan or calibration.unshifted_plan(calibration.usual_scenario(reader, survey), overrides or ())
    except InputError:
        print("\n".join(line for fit in fits for line in _describe(fit)))  # the measurements stand without a scenario
        raise
    draft = calibration.Draft(plan, fits)
    lines = [line for fit in draft.fits for line in _describe(fit)]
    content = draft.scenario(f"Noise and timing as in {reader.path.resolve().name}.")
    text = "".join(f"# {line}\n" for note in (*lines, *reader.warnings, *draft.notes) for line in note.splitlines())
    text += yaml_text(content, width=120)
    if out:
        write_file(out, signed(text, "# {}"))
    print("\n".join([*lines, *draft.notes, f"wrote {out}", ""]) if out else text, end="")
