"""`robustrl train`."""

import json
import signal
from pathlib import Path
from typing import Annotated

import typer

from robustrl_ros.cli.options import Overwrite, TrustCode
from robustrl_ros.cli.study_running import WorkerCount, trust
from robustrl_ros.core.documents import read_document
from robustrl_ros.core.errors import InputError, unknown, within
from robustrl_ros.core.resources import shipped
from robustrl_ros.robots.robot_file import load_robot


def train(
    recipe: Annotated[
        str | None, typer.Argument(help="A path, or a name from `robustrl list recipes`. Hardening has a default.")
    ] = None,
    start: Annotated[str | None, typer.Option("--from", metavar="POLICY", help="The policy to fine-tune.")] = None,
    against: Annotated[
        list[Path] | None, typer.Option(metavar="RESULTS", help="Harden it against what `margins` or `search` found.")
    ] = None,
    teacher: Annotated[str | None, typer.Option(help="The policy to imitate.")] = None,
    dataset: Annotated[str | None, typer.Option(help="To learn offline from, or for a VLA, LeRobot's.")] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change the recipe, as in seeds=[0,1,2].")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The policy's folder: results/NAME. A run cut short resumes.")
    ] = None,
    overwrite: Overwrite = False,
    workers: WorkerCount = None,
    trust_code: TrustCode = False,
) -> None:
    """Train a policy or an attacker from a recipe, or harden a policy against its failures."""
    from robustrl_ros.engine.scenario import locate_unless_expert, override
    from robustrl_ros.training.methods import load_trainer

    with within("--from"):
        start = start and locate_unless_expert(start, Path.cwd())
    with within("--teacher"):
        teacher = teacher and locate_unless_expert(teacher, Path.cwd())
    path, name = (_find(recipe), None) if recipe else _hardening(start, against)
    trust(trust_code, path.parent, [start] if start else [])
    out, document = (out or Path("results", name or path.stem)).expanduser(), read_document(path)
    for each in overrides or ():
        override(document, each)
    results = [each.expanduser().resolve() for each in against or ()]
    is_vla = any(key.lower() == "method" and str(x).lower() == "vla" for key, x in document.data.items())
    given: dict[str, object] = {"start" if is_vla else "from": start, "against": results, "teacher": teacher}
    if dataset and is_vla:
        given["dataset.path"] = Path(dataset).expanduser().absolute()
    elif dataset:  # a Minari id is no path
        is_id = not Path(dataset).expanduser().exists() and not Path(dataset).suffix
        given["dataset"] = dataset if is_id else Path(dataset).expanduser().absolute()
    for key in filter(given.get, given):
        override(document, f"{key}={json.dumps(given[key], default=str, ensure_ascii=False)}")
        document.overridden[tuple(key.split("."))] = "the command line"
    with document.placing():
        flags = [flag for flag, value in (("--teacher", teacher), ("--dataset", dataset)) if value]
        trainer = load_trainer(document.data, path.parent, flags)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    trainer.train(out, typer.echo, overwrite, workers)
    typer.echo(trainer.how_to_use(out))


def _find(typed: str) -> Path:
    path, named = Path(typed).expanduser(), shipped("training")
    if not path.is_file() and typed.lower() not in named:
        raise InputError(f"there is no file {path}, and it is an {unknown('shipped recipe', typed, named)}")
    return path.resolve() if path.is_file() else named[typed.lower()]


def _hardening(start: str | None, against: list[Path] | None) -> tuple[Path, str]:
    """The shipped recipe that suits the policy, and a name for the result."""
    from robustrl_ros.policies.loading import describe_policy, is_an_export
    from robustrl_ros.training.weaknesses import Findings

    if not start or not against or start == "expert":
        raise InputError("give a recipe from `robustrl list recipes`, or both --from POLICY and --against RESULTS")
    measured = Findings(against[0].expanduser()).scenario if is_an_export(start) else {}
    source = describe_policy(start, measured.get("policy_options"), measured.get("robot"))
    algorithm = getattr(source, "algorithm", None)  # of a Stable-Baselines3 policy
    recipe = load_robot(source.robot).examples.harden if source.robot and not algorithm else "harden"
    recipe = "harden_track" if source.task == "track" else "harden_vla" if source.cameras else recipe
    return _find("harden_sac" if algorithm == "sac" else recipe), f"{Path(source.name).name}-hardened"
