"""`robustrl calibrate`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robustrl_ros.cli.options import Overrides, TrustCode
from robustrl_ros.cli.study_running import trust
from robustrl_ros.core.documents import Document, yaml_text
from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.files import refuse_unsigned, signed, write_file

if TYPE_CHECKING:
    from robustrl_ros.bags.reading import BagReader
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


def _check_out(out: Path | None, overwrite: bool) -> None:
    if out and (out.is_dir() or not out.parent.is_dir() or out.suffix.lower() not in (".yaml", ".yml")):
        raise InputError(f"--out must be a .yaml file in a folder that exists, not {out}")
    if out:
        refuse_unsigned(out)
    if out and (out.exists() or out.is_symlink()) and not overwrite:
        raise InputError(f"{out} exists; choose another --out, or pass --overwrite to replace it")


def _as_topics(typed: Sequence[str] | None) -> list[str]:
    return ["/" + name.lstrip("/") for name in typed or ()]


def _commented(notes: Sequence[str], content: object) -> str:
    return "".join(f"# {line}\n" for note in notes for line in note.splitlines()) + yaml_text(content, width=120)


def _fit_dynamics(reader: "BagReader", topics: list[str], typed: str | None, out: Path | None, overwrite: bool) -> None:
    from robustrl_ros.core.plugins import require
    from robustrl_ros.robots.robot_file import load_robot

    for module in ("absl", "colorama", "plotly", "tabulate"):  # without any of which, mujoco.sysid is silently empty
        require(module, "sysid", "--dynamics")
    ranges = out and out.with_stem(f"{out.stem}_ranges")
    _check_out(ranges, overwrite)
    with within("--robot"):
        stated = load_robot(typed) if typed else None
    if stated and out and out.resolve() in stated.files:
        raise InputError(f"{out} is the robot to start from; choose another --out")

    from robustrl_ros.bags.sysid import findings
    from robustrl_ros.bags.sysid.identification import identify
    from robustrl_ros.bags.sysid.motor_log import read_log
    from robustrl_ros.report.table import print_listing

    with Document(str(reader.path)).placing():
        log = read_log(reader, topics)
        warn(reader.warnings)
        found = identify(log, stated or load_robot(log.robot))
    lines = [*findings.sentences(found), *filter(None, [log.about_gaps()])]
    print_listing(findings.joint_table(found.measured))
    print("\n".join(lines))
    if out and ranges:
        notes = [
            f"From {reader.path.resolve().name}. An estimate is [value, low, high], in SI units.",
            *lines,
            *reader.warnings,
        ]
        write_file(out, signed(_commented(notes, findings.robot_file(found, out)), "# {}"))
        write_file(ranges, signed(_commented(findings.left_out(found.measured), findings.ranges(found, out)), "# {}"))
        print(f"wrote the robot file {out}, and ranges to train with in {ranges}")


def calibrate(
    bag: Bag,
    out: Annotated[Path | None, typer.Option(help="The file to write. Without it, the result is printed.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier calibration in --out.")] = False,
    scenario: Annotated[str | None, typer.Option(help="Take the task and the policy from this one.")] = None,
    overrides: Overrides = None,
    topics: Annotated[list[str] | None, typer.Option("--topic", help="Measure only these.")] = None,
    references: Annotated[
        list[str] | None, typer.Option("--reference", metavar="TOPIC=TRUE", help="Measure one against a true copy.")
    ] = None,
    still: Annotated[bool, typer.Option("--still", help="The robot was at rest, so its rates' bias shows.")] = False,
    condition: Annotated[str, typer.Option(help="Of a simulated run: the condition to measure.")] = "shifted",
    dynamics: Annotated[
        bool,
        typer.Option("--dynamics", help="Fit the motors, the links and the command delay, and write a robot file."),
    ] = False,
    robot: Annotated[str | None, typer.Option(help="For --dynamics: the model to start from.")] = None,
    trust_code: TrustCode = False,
) -> None:
    """Fit a bag's noise, delay and loss as a scenario, or its robot's dynamics as a robot file."""

    from robustrl_ros.bags import calibration
    from robustrl_ros.bags.reading import BagReader
    from robustrl_ros.bags.survey import Survey
    from robustrl_ros.engine.scenario import find_scenario

    reader, out = BagReader(bag), out and out.expanduser()
    _check_out(out, overwrite)
    if dynamics:
        others = {"--scenario": scenario, "--set": overrides, "--reference": references, "--still": still}
        for flag in (flag for flag, given in (others | {"--condition": condition != "shifted"}).items() if given):
            raise InputError(f"{flag} is for noise and timing, and does not go with --dynamics")
        _fit_dynamics(reader, _as_topics(topics), robot, out, overwrite)
        return
    if robot:
        raise InputError("--robot goes with --dynamics; here, name a task and a policy with --scenario")
    pairs = [["/" + name.strip().lstrip("/") for name in typed.split("=")] for typed in references or ()]
    if any(len(set(pair)) != 2 or len(pair) != 2 for pair in pairs):
        raise InputError("--reference takes two topics, as in /imu/disrupted=/imu")
    trust(trust_code, find_scenario(scenario).parent if scenario else Path.cwd(), [])
    plan = calibration.unshifted_plan(scenario, overrides or ()) if scenario else None
    survey = Survey(
        reader,
        _as_topics(topics),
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
    text = _commented([*lines, *reader.warnings, *draft.notes], content)
    if out:
        write_file(out, signed(text, "# {}"))
    print("\n".join([*lines, *draft.notes, f"wrote {out}", ""]) if out else text, end="")
