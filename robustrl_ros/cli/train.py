"""`robustrl train`."""

import shlex
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from robustrl_ros.cli.run import Overwrite, TrustCode
from robustrl_ros.cli.study_running import WorkerCount, trust
from robustrl_ros.core.documents import Document, read_document
from robustrl_ros.core.errors import InputError, choose, unknown, within
from robustrl_ros.core.files import writing
from robustrl_ros.core.options import check_format
from robustrl_ros.core.plugins import require
from robustrl_ros.core.resources import shipped
from robustrl_ros.robots.robot_file import load_robot

PLAIN = ("dqn", "ppo", "a2c", "sac", "td3")  # these take an `env`


def train(
    recipe: Annotated[
        str | None, typer.Argument(help="A path, or a name from `robustrl list recipes`. Hardening has a default.")
    ] = None,
    start: Annotated[str | None, typer.Option("--from", metavar="POLICY", help="The policy to fine-tune.")] = None,
    against: Annotated[
        list[Path] | None, typer.Option(metavar="RESULTS", help="Harden it against what `margins` or `search` found.")
    ] = None,
    teacher: Annotated[str | None, typer.Option(help="The policy to imitate.")] = None,
    dataset: Annotated[Path | None, typer.Option(help="For a VLA: a folder in LeRobot's dataset format.")] = None,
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

    require("torch", "rl", "training")
    with within("--from"):
        start = start and locate_unless_expert(start, Path.cwd())
    path = _find(recipe or _hardening(start, against))
    trust(trust_code, path.parent, [start] if start else [])
    out = (out or Path("results", path.stem if recipe else f"{_name(start)}-hardened")).expanduser()
    document = read_document(path)
    for each in overrides or ():
        override(document, each)
    for key, value in (("from", start), ("against", [str(each.expanduser().resolve()) for each in against or ()])):
        if value:
            document.data = {own: x for own, x in document.data.items() if own.lower() != key} | {key: value}
            document.overridden[(key,)] = "the command line"
    keys = {key.lower(): value for key, value in document.data.items()}
    with document.placing():
        check_format(document.data, 1, "recipes")
        method = _method(keys.get("method"))
        for flag, given, taker in (("--dataset", dataset, "vla"), ("--teacher", teacher, "dagger")):
            if given and method != taker:
                raise InputError(f"{method} takes no {flag}")
        if "env" in keys and method not in PLAIN:
            raise InputError(f"{method} runs on the engine; write `task: gym:{keys['env']}`", "env")
    if method in ("dagger", "vla") or "env" in keys or method in ("dqn", "a2c", "td3"):
        _once(method, document, path.parent, teacher, dataset, out, overwrite)
    else:
        _reinforce(method, document, path.parent, out, overwrite, workers)


def _find(typed: str) -> Path:
    path, named = Path(typed).expanduser(), shipped("training")
    if not path.is_file() and typed.lower() not in named:
        raise InputError(f"there is no file {path}, and it is an {unknown('shipped recipe', typed, named)}")
    return path.resolve() if path.is_file() else named[typed.lower()]


def _source(policy: str | None) -> Any:
    from robustrl_ros.policies.loading import describe_policy

    return describe_policy(policy)


def _name(policy: str | None) -> str:
    return Path(_source(policy).name).name


def _hardening(start: str | None, against: list[Path] | None) -> str:
    """The shipped recipe that suits the policy."""
    if not start or not against or start == "expert":
        raise InputError("give a recipe from `robustrl list recipes`, or both --from POLICY and --against RESULTS")
    source = _source(start)
    return (
        load_robot(source.robot).examples.harden
        if source.robot
        else "harden_sac"
        if getattr(source, "algorithm", "") == "sac"
        else "harden"
    )


def _method(typed: object) -> str:
    if (name := str(typed).strip().lower().replace("-", "_")) in ("dagger", "vla"):
        return name
    require("stable_baselines3", "rl", "training")
    from robustrl_ros.training.methods import METHODS

    with within("method"):
        return choose("method", name, dict.fromkeys([*METHODS, *PLAIN, "dagger", "vla"]))


def _reinforce(method: str, document: Document, folder: Path, out: Path, overwrite: bool, workers: int | None) -> None:
    require("tensorboard", "rl", "training")
    from robustrl_ros.training.recipe import Recipe
    from robustrl_ros.training.runs import Runs

    with document.placing():
        recipe = Recipe.build(document.data)
        recipe.method = method
        recipe.locate(folder)
        runs = Runs(recipe)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for note in runs.notes:
        typer.echo(note)
    try:
        runs.train(out, overwrite, workers)
    except KeyboardInterrupt:
        typer.echo("interrupted; the same command, without --overwrite, resumes from the last checkpoint", err=True)
        raise
    if runs.attacks:
        typer.echo(f"Attack with it by adding to an adversarial shift: trained: {out}{'/seed-N' * bool(recipe.seeds)}")
    elif recipe.seeds:
        typer.echo(f"Evaluate them with: robustrl sweep levels --policy {shlex.quote(f'{out}/seed-*')}")
    else:
        typer.echo(f"Run it with: --set policy={shlex.quote(str(out))}")


def _once(
    method: str, document: Document, folder: Path, teacher: str | None, dataset: Path | None, out: Path, overwrite: bool
) -> None:
    """The methods that have one seed, and do not resume."""
    from robustrl_ros.training import folders

    training: Any
    files: Sequence[str]
    with document.placing():
        if method == "dagger":
            from robustrl_ros.engine.scenario import locate_unless_expert
            from robustrl_ros.training.imitation import Imitation, ImitationRecipe

            imitation = ImitationRecipe.build(document.data)
            with within("teacher"):
                if not (teacher or imitation.teacher):
                    raise InputError("name the policy to imitate with --teacher")
                found = locate_unless_expert(teacher or imitation.teacher or "", Path.cwd() if teacher else folder)
            training, files, reads = Imitation(imitation, found), folders.OF_A_CARD, [found]
        elif method == "vla":
            from robustrl_ros.training.vla import VlaRecipe, VlaTraining

            training = VlaTraining(VlaRecipe.build(document.data), folder, dataset)
            files, reads = folders.OF_A_VLA, training.reads
        else:
            from robustrl_ros.training.baselines import Baseline, BaselineRecipe

            training, files, reads = Baseline(BaselineRecipe.build(document.data)), folders.OF_A_BUNDLE, []
    with folders.hold(out, reads) as held:
        folders.check(held, files, may_hold_files=overwrite)
        held.begin(files, clear=True)
        with document.placing(), writing(out):
            training.train(out, typer.echo)
    typer.echo(f"Run it with: --set policy={out}")
