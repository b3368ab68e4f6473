"""`robustrl eval`, with RoAd-RL's flags."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from robustrl_ros.cli.options import Overwrite
from robustrl_ros.cli.study_running import (
    ClusterAddress,
    Junit,
    Out,
    RobotName,
    WorkerCount,
    flags,
    pairs,
    run_study,
    trust,
)
from robustrl_ros.core import plugins
from robustrl_ros.core.documents import parse_document
from robustrl_ros.core.errors import InputError, choose, unknown, within
from robustrl_ros.core.resources import shipped

_ALGORITHMS = ("dqn", "ppo", "a2c", "sac", "td3")


class SeveralValues(TyperCommand):
    """Reads `--eps 0 0.1` as `--eps 0 --eps 0.1`, for every flag that may be repeated."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        known = {name: param for param in self.get_params(ctx) for name in (*param.opts, *param.secondary_opts)}
        spread, flag = list[str](), ""
        for word in args:
            if word.startswith("--"):
                if (flag := word.partition("=")[0]) not in known:
                    raise InputError(unknown("flag", flag, known))
            elif flag and known[flag].multiple and spread[-1] != flag:
                spread.append(flag)
            spread.append(word)
        return super().parse_args(ctx, spread)


PARSING = {"cls": SeveralValues}


def _several(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=f"{metavar}...", help=meaning)


def evaluate(
    env_id: Annotated[str | None, typer.Option(help="A Gymnasium id or a task. By default, the policy's own.")] = None,
    policy_path: Annotated[str | None, typer.Option(help="A path, a bundled name or module:callable.")] = None,
    robot: RobotName = None,
    algorithm: Annotated[str | None, typer.Option(help="Is checked. Without --policy-path, picks a policy.")] = None,
    attack: Annotated[list[str] | None, _several("NAME", "Attacks, `worst` or `none`: pgd.")] = None,
    defense: Annotated[list[str] | None, _several("NAME", "Defenses to compare, or stacks as a+b: none.")] = None,
    eps: Annotated[list[str] | None, _several("EPS", "Budgets: 0 0.01 0.05.")] = None,
    seeds: Annotated[list[str] | None, _several("SEED", "0 1 2.")] = None,
    episodes_per_seed: Annotated[str | None, typer.Option(metavar="N", help="20.")] = None,
    max_steps: Annotated[str | None, typer.Option(metavar="N", help="By default, the task's own limit.")] = None,
    norm: Annotated[str | None, typer.Option(metavar="linf|l2", help="Of the budget: linf.")] = None,
    attack_steps: Annotated[str | None, typer.Option(metavar="N", help="Of an iterative attack: 10.")] = None,
    units: Annotated[str | None, typer.Option(metavar="raw|normalised", help="Of the budget.")] = None,
    signals: Annotated[list[str] | None, _several("NAME", "To attack: all that the policy senses.")] = None,
    channel: Annotated[str | None, typer.Option(metavar="observation|action", help="To attack: observation.")] = None,
    paper: Annotated[bool, typer.Option("--paper", help="Use the paper's own settings for each attack.")] = False,
    adaptive: Annotated[bool | None, typer.Option(help="Whether the attacker sees the defense. It does.")] = None,
    attack_option: Annotated[list[str] | None, _several("KEY=VALUE", "Any other option of an attack.")] = None,
    defense_option: Annotated[list[str] | None, _several("[NAME.]KEY=VALUE", "For the defenses that have it.")] = None,
    task_option: Annotated[list[str] | None, _several("KEY=VALUE", "An option of the task.")] = None,
    require: Annotated[list[str] | None, _several("LIMIT", "Exit 1 unless it is shown, as in 'cvar>=100'.")] = None,
    plugin: Annotated[list[str] | None, _several("MODULE", "A module or .py file that registers things.")] = None,
    batch: Annotated[str | None, typer.Option(metavar="N", help="Episodes side by side: 128.")] = None,
    out: Out = None,
    overwrite: Overwrite = False,
    workers: WorkerCount = None,
    cluster: ClusterAddress = None,
    junit: Junit = None,
) -> None:
    """Measure a policy's return against an attacker's budget, with and without defenses."""
    from robustrl_ros.studies.eval.study import Eval, EvalSettings

    plugins.load_installed()
    plugins.import_typed(plugin or ())
    stated = {"norm": norm, "steps": attack_steps, "units": units, "signals": signals, "paper": paper or None}
    options = {key: x for key, x in (stated | {"adaptive": adaptive}).items() if x is not None}
    renamed = {"policy": "policy_path", "task": "env_id", "steps": "attack_steps", "defenses": "defense"}
    with flags(*EvalSettings.model_fields, *stated, "adaptive", "algorithm", **renamed):
        settings = {
            "env_id": env_id, "robot": robot, "attack": attack, "eps": eps, "seeds": seeds, "channel": channel,
            "episodes_per_seed": episodes_per_seed, "max_steps": max_steps, "batch": batch,
            "defense": _stacks(defense or ["none"], _options("--defense-option", defense_option)),
            "attack_options": options | _options("--attack-option", attack_option),
            "task_options": _options("--task-option", task_option),
            "require": dict(map(_limit, require or ())),
            "plugins": [Path(typed).name.removesuffix(".py") for typed in plugin or ()],
        }  # fmt: skip
        study = Eval(_policy(policy_path, env_id, algorithm), EvalSettings.build(settings))
    raise typer.Exit(run_study(study, out, overwrite, workers, cluster, junit))


def _options(flag: str, typed: list[str] | None) -> dict[str, Any]:
    return {key: parse_document(text, f"{flag} {key}").data for key, text in pairs(flag, typed).items()}


def _limit(typed: str) -> tuple[str, str]:
    if not (match := re.fullmatch(r"\s*(\w+)\s*[=:]?\s*([<>≤≥].*)", typed)):
        raise InputError(f"expected a metric and its limit, in quotes, such as 'cvar>=100', not {typed!r}", "require")
    return match[1], match[2]


def _stacks(defenses: list[str], options: dict[str, Any]) -> list[list[dict[str, Any]]]:
    from robustrl_ros.defenses.base import DEFENSES

    stacks, offered = [], list[str]()
    for typed in defenses:
        with within("defense"):
            names = [choose("defense", name, [*DEFENSES, "none"]) for name in typed.split("+")]
        stacks.append([{"name": name} for name in names if name != "none"])
        for spec in stacks[-1]:
            for key in DEFENSES[spec["name"]].model_fields:
                spellings = [key, f"{spec['name']}.{key}"]
                offered += spellings
                spec.update((key, options[spelt]) for spelt in spellings if spelt in options)
    for key in options.keys() - offered:
        raise InputError(unknown("option of these defenses", key, offered), "--defense-option")
    return stacks


def _policy(typed: str | None, env_id: str | None, algorithm: str | None) -> str:
    from robustrl_ros.policies.loading import describe_policy, locate_policy

    with within("algorithm"):
        algorithm = algorithm and choose("algorithm", algorithm, _ALGORITHMS)
    if typed:
        trust(False, Path.cwd(), [typed])
        with within("policy"):
            found = algorithm and getattr(describe_policy(locate_policy(typed, Path.cwd())), "algorithm", algorithm)
        if found != algorithm:
            raise InputError(f"{typed} is a {found} checkpoint, not {algorithm}", "algorithm")
        return typed
    bundled = {}
    for name in shipped("policies"):
        source = describe_policy(name)
        if getattr(source, "algorithm", None):
            bundled[name] = (source.env, source.algorithm)  # type: ignore[attr-defined]
            if (str(env_id).lower(), algorithm) == (bundled[name][0].lower(), bundled[name][1]):
                return name
    choices = ", ".join(f"{name} ({kind} on {env})" for name, (env, kind) in bundled.items())
    raise InputError(f"give one, or the --env-id and --algorithm of one of {choices}", "policy")
