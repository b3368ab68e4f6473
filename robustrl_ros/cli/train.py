"""`robustrl train`."""

import functools
from pathlib import Path
from typing import Annotated

import typer

from robustrl_ros.cli.run import Overwrite
from robustrl_ros.core.documents import read_document
from robustrl_ros.core.errors import InputError, choose, unknown, within
from robustrl_ros.core.options import check_format
from robustrl_ros.core.plugins import require
from robustrl_ros.core.resources import shipped

METHODS = ("dagger", "dqn", "ppo", "a2c", "sac", "td3", "vla")


def train(
    recipe: Annotated[str, typer.Argument(help="A path, or a name from `robustrl list recipes`.")],
    teacher: Annotated[str | None, typer.Option(help="The policy to imitate.")] = None,
    dataset: Annotated[Path | None, typer.Option(help="For a VLA: a folder in LeRobot's dataset format.")] = None,
    out: Annotated[Path | None, typer.Option(help="The policy's folder: results/NAME.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a policy from a recipe. Every bundled policy comes from this."""
    path, named = Path(recipe), shipped("training")
    if not path.is_file() and recipe.lower() not in named:
        raise InputError(f"there is no file {path}, and it is an {unknown('shipped recipe', recipe, named)}")
    path = path if path.is_file() else named[recipe.lower()]
    out = out or Path("results", path.stem)
    if out.is_file() or (out.is_dir() and any(out.iterdir()) and not overwrite):
        raise InputError(f"{out} is not an empty folder; choose another --out, or pass --overwrite")
    require("torch", "rl", "training")
    document = read_document(path)
    with document.placing():
        check_format(document.data, 1, "recipes")
        with within("method"):
            method = choose("method", {key.lower(): x for key, x in document.data.items()}.get("method"), METHODS)
        if dataset and method != "vla":
            raise InputError(f"{method} takes no --dataset")
        if method == "dagger":
            from robustrl_ros.evaluation.scenario import locate_unless_expert
            from robustrl_ros.training.imitation import Imitation, ImitationRecipe

            imitation = ImitationRecipe.build(document.data)
            with within("teacher"):
                if not (teacher or imitation.teacher):
                    raise InputError("name the policy to imitate with --teacher")
                found = locate_unless_expert(teacher or imitation.teacher or "", Path.cwd() if teacher else path.parent)
            start = Imitation(imitation, found).train
        elif teacher:
            raise InputError(f"{method} takes no --teacher")
        elif method == "vla":
            from robustrl_ros.training.vla import VlaRecipe, VlaTraining

            start = VlaTraining(VlaRecipe.build(document.data), path.parent, dataset).train
        else:
            require("stable_baselines3", "rl", "training")
            from robustrl_ros.training.baselines import BaselineRecipe, train_baseline

            start = functools.partial(train_baseline, BaselineRecipe.build(document.data))
        out.mkdir(parents=True, exist_ok=True)
        start(out, typer.echo)
    typer.echo(f"Run it with: --set policy={out}")
