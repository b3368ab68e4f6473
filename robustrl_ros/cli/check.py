"""`robustrl check`."""

import functools
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robustrl_ros.cli.options import (
    FailedRehearsal,
    NodeCommand,
    Overrides,
    Plant,
    TrustCode,
    UnsafeNetwork,
    Untested,
    with_node,
    with_plant,
)
from robustrl_ros.core import plugins
from robustrl_ros.core.documents import Document, read_document
from robustrl_ros.core.errors import InputError, RunError, unknown
from robustrl_ros.core.resources import shipped
from robustrl_ros.core.units import show

if TYPE_CHECKING:
    from robustrl_ros.engine.plan import Plan
    from robustrl_ros.engine.runner import Runner

STEPS = 3  # of each condition: enough for the last action and any memory to be fed back


def check(
    what: Annotated[str | None, typer.Argument(help="A scenario, a policy or a robot, by path or by name.")] = None,
    recording: Annotated[Path | None, typer.Option(help="An .npz from the trainer, to compare the card with.")] = None,
    plugin: Annotated[str | None, typer.Option(help="A module, or its .py file, to import and test.")] = None,
    task: Annotated[str | None, typer.Option(help="To check a policy on: by default, its own.")] = None,
    node: NodeCommand = None,
    overrides: Overrides = None,
    trust_code: TrustCode = False,
    plant: Plant = None,
    wait: Annotated[float, typer.Option(min=0, max=600, help="Seconds to listen for a real robot, at most.")] = 5.0,
    untested: Untested = False,
    failed_rehearsal: FailedRehearsal = False,
    unsafe_network: UnsafeNetwork = False,
) -> None:
    """Say what is wrong with a scenario, a policy, a robot, a plug-in, or the link to a real robot."""
    if what and what.endswith(".py") and not plugin:
        raise InputError(f"checking a plug-in runs it, so ask for that: robustrl check --plugin {what}")
    if not (what or plugin):
        raise InputError("name a scenario or a policy, or give --plugin")
    if not what and (overrides or plant or recording):
        raise InputError("--set, --plant and --recording need a scenario or a policy")
    if node is not None and not (what and _is_scenario(what)):
        raise InputError("--node goes with a scenario")
    overrides, problems = with_node(overrides, node), _check_plugin(plugin, task) if plugin else []
    if what and _is_robot(what):
        from robustrl_ros.checks.robot import check_robot
        from robustrl_ros.robots.robot_file import load_robot

        if overrides or plant or recording or task:
            raise InputError("--set, --plant, --recording and --task need a scenario or a policy")
        typer.echo("\n".join(check_robot(load_robot(what))))
    elif what:
        runner = _runner(
            what, None if plugin and _is_scenario(what) else task, with_plant(overrides, plant), trust_code
        )
        plan = runner.plan
        failures = [] if plan.real else _first_steps(runner)  # a real plant has its rehearsal
        _describe(plan, fits=not failures)
        differences = _check_recording(plan, recording) if recording else []
        vouched_for = (recording and not differences) or (plan.real and failed_rehearsal)
        problems += failures + differences + _check_inputs(runner, bool(vouched_for))
        problems += _check_robot(runner, wait, untested, failed_rehearsal, unsafe_network) if plan.real else []
    if problems:
        raise InputError("\n".join(problems if len(problems) == 1 else [f"{len(problems)} problems", *problems]))


def _check_plugin(module: str, task: str | None) -> list[str]:
    from robustrl_ros.checks.plugins import check_plugin

    path = Path(module)
    plugins.trust(path.parent if path.suffix == ".py" else Path.cwd())
    problems = check_plugin(path.stem if path.suffix == ".py" else module, task)
    if not problems:
        typer.echo(f"{module} is sound")
    return problems


def _is_robot(what: str) -> bool:
    from robustrl_ros.robots.robot_file import MODEL_SUFFIXES, robot_files

    path = Path(what)
    if not path.is_file():
        return not path.exists() and what.lower() in map(str.lower, robot_files())
    if path.suffix.lower() not in (".yaml", ".yml"):
        return path.suffix.lower() in MODEL_SUFFIXES
    from robustrl_ros.policies.exports.files import is_side_file

    keys = {} if is_side_file(path) else {key.lower(): x for key, x in read_document(path).data.items()}
    return isinstance(keys.get("joints"), dict)  # a card's are a list


def _is_scenario(what: str) -> bool:
    from robustrl_ros.policies.exports.files import is_side_file

    path = Path(what)
    if not path.exists():
        named = [*shipped("scenarios"), *shipped("policies")]
        if what.lower() not in named and ":" not in what:
            raise InputError(f"there is no {path}, and it is an {unknown('scenario or bundled policy', what, named)}")
        return what.lower() in shipped("scenarios")
    if path.suffix.lower() not in (".yaml", ".yml") or is_side_file(path):
        return False
    of_cards = {"model", "observation", "backend", "checkpoint"}
    return of_cards.isdisjoint(key.lower() for key in read_document(path).data)


def _runner(what: str, task: str | None, overrides: list[str], trust_code: bool) -> "Runner":
    from robustrl_ros.engine.runner import Runner
    from robustrl_ros.engine.scenario import Scenario, override
    from robustrl_ros.plants.loading import tasks_of
    from robustrl_ros.policies.callables import is_callable_name
    from robustrl_ros.policies.loading import describe_policy, locate_policy
    from robustrl_ros.robots.robot_file import load_robot
    from robustrl_ros.runs.preparation import load_runner
    from robustrl_ros.studies.task_choice import task_for
    from robustrl_ros.tasks.base import TASKS

    as_run = functools.partial(load_runner, what, [*overrides, *([f"task={task}"] if task else [])], trust_code)
    if _is_scenario(what):
        return as_run()
    if trust_code:
        plugins.trust(Path(what) if Path(what).is_dir() else Path(what).parent)
    if trust_code or is_callable_name(what):
        plugins.trust(Path.cwd())
    document = Document("", {"policy": locate_policy(what, Path.cwd())} | ({"task": task} if task else {}))
    for each in overrides:
        override(document, each)
    keys = document.data
    if str(keys.get("plant")).lower() == "real":
        return as_run()
    if not (tasks := [keys["task"]] if "task" in keys else []):
        source = describe_policy(keys["policy"], keys.get("policy_options"), keys.get("robot"))
        if getattr(source, "env", None):
            tasks = [task_for(source, None)]
        elif robot := source.robot and load_robot(source.robot):
            prefix = f"{robot.name}/" * (robot.name == robot.reference and not keys.get("robot"))
            names = [name for name in tasks_of(robot) if name == source.task or "scene" not in TASKS[name].needs]
            tasks = [prefix + name for name in names if name == (source.task or name)]
    if not tasks:
        raise InputError(f"{what} does not say what it is for; give --task, as in --task gym:Hopper-v5")
    with document.placing():
        refusals = []
        for name in tasks:
            try:
                runner = Runner.load(Scenario.build(keys | {"task": name}))
                break
            except InputError as error:
                refusals += [error] * (error.place != ("plant",) and error.place[-1:] != ("instruction",))
        else:
            raise refusals[-1] if refusals else InputError(f"{what} has no task that is simulated; give a scenario")
        runner.plant.warm_up()
        _ = runner.policy
    return runner


def _first_steps(runner: "Runner") -> list[str]:
    """Steps each condition's loop. An attack that a run has yet to pick is left out."""
    from robustrl_ros.core.seeds import Purpose

    plan = runner.plan
    unpicked = {
        slot.label
        for slot in plan.shifts
        if slot.stage.spec.mode == "adversarial"
        and str(slot.stage.spec.options.get("attack", "worst")).lower() == "worst"
    }
    for condition in plan.conditions:
        tried = replace(condition, shifts=condition.shifts - unpicked)
        try:
            list(islice(runner.rollout(tried, plan.seeds(range(1), Purpose.CALIBRATION)), STEPS))
        except RunError as error:
            return [f"it cannot run: {error}"]
    return []


def _describe(plan: "Plan", fits: bool) -> None:
    interface = plan.interface
    if fits:
        typer.echo(f"{plan.source.name} fits {plan.scenario.task}, at one step in {show(interface.dt, 's')}")
    typer.echo(f"It reads {', '.join(sorted(plan.source.reads(interface))) or 'no observation'}")
    for shift in plan.shifts:
        typer.echo(f"Shift: {shift.understood()}")
    if plan.defenses:
        typer.echo(f"Defenses: {', '.join(slot.label for slot in plan.defenses)}")
    for reason in plan.left_out:
        typer.echo(f"Left out {reason}")
    for sentence in plan.assumptions():
        typer.echo(f"Assumed: {sentence}")


def _check_inputs(runner: "Runner", vouched_for: bool) -> list[str]:
    """Where the card is known to be right, inputs that are far from training's are no fault of the card's."""
    from robustrl_ros.checks.policy_inputs import unlike_training

    found = unlike_training(runner)
    for sentence in found if vouched_for else ():
        typer.echo(sentence)
    return [] if vouched_for else found


def _check_robot(
    runner: "Runner", wait: float, untested: bool, failed_rehearsal: bool, unsafe_network: bool
) -> list[str]:
    from robustrl_ros.drivers.rehearsal import check_fit, rehearse, simulated_pass
    from robustrl_ros.nodes.network import robot_network

    plugins.require("rclpy", "ros", "a real plant")
    check_fit(plan := runner.plan)
    network = robot_network(plan.hardware.state_name, unsafe_network)
    network.join()
    from robustrl_ros.drivers.examination import examine

    typer.echo(f"Listening on {network}")
    heard, problems = examine(plan, wait)
    if heard:
        typer.echo(heard)
    try:
        if record := rehearse(runner, failed_rehearsal):
            outcome = record["failure"] or f"the gate stopped none of {record['episodes']} episodes"
            typer.echo(f"The policy was rehearsed in simulation: {outcome}")
        if record := simulated_pass(runner, untested):
            typer.echo(
                f"The shifts pass in simulation: {record['successes']} of {record['episodes']} episodes succeeded"
            )
    except InputError as error:
        problems.append(str(error))
    if not problems:
        button = plan.limits.deadman_button(plan.hardware.dry_run)
        typer.echo("Nothing stands in the way of arming" + (f", while {button.upper()} is held" if button else ""))
    return problems


def _check_recording(plan: "Plan", recording: Path) -> list[str]:
    from robustrl_ros.policies.card_policy import CardSource

    if not isinstance(plan.source, CardSource):
        raise InputError("--recording is compared with a card, and this policy has none")
    from robustrl_ros.policies.recording import compare_recording

    differences = compare_recording(plan.source, plan.interface, recording)
    if not differences:
        typer.echo(f"It agrees with {recording}")
    return differences
