"""`robustrl eval`. It parses its own arguments, since RoAd-RL's flags each take several values."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any, NoReturn

import typer

from robustrl_ros.core import plugins
from robustrl_ros.core.documents import parse_document
from robustrl_ros.core.errors import InputError, choose, unknown, within
from robustrl_ros.core.resources import shipped

PARSING = {"context_settings": {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}}
_ALGORITHMS = ("dqn", "ppo", "a2c", "sac", "td3")
_SETTINGS = ("env_id", "attack", "eps", "seeds", "episodes_per_seed", "max_steps", "channel", "batch")
_ATTACK_FLAGS = {
    "norm": "norm", "attack_steps": "steps", "units": "units", "signals": "signals", "paper": "paper",
    "adaptive": "adaptive",
}  # fmt: skip


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see robustrl eval --help")


def _parser() -> _Parser:
    parser = _Parser(prog="robustrl eval", description=evaluate.__doc__, allow_abbrev=False)
    add = parser.add_argument

    def several(flag: str, metavar: str, meaning: str) -> None:
        add(flag, nargs="+", action="extend", metavar=metavar, help=meaning)

    add("--env-id", metavar="ID", help="a Gymnasium id or a task as ROBOT/TASK; by default, the policy's own")
    add("--policy-path", metavar="POLICY", help="a path, a bundled name or module:callable")
    add("--algorithm", help=f"{', '.join(_ALGORITHMS)}: checked, or without --policy-path, picks a bundled policy")
    several("--attack", "NAME", "attacks, `worst` or `none`; default pgd")
    several("--defense", "NAME", "defenses to compare, `none`, or a stack as a+b; default none")
    several("--eps", "EPS", "budgets; default 0 0.01 0.05")
    several("--seeds", "SEED", "default 0 1 2")
    add("--episodes-per-seed", metavar="N", help="default 20")
    add("--max-steps", metavar="N", help="default: the environment's own limit")
    add("--norm", help="linf (the default) or l2")
    add("--attack-steps", metavar="N", help="of an iterative attack; default 10")
    add("--units", help="of the budget: raw or normalised")
    several("--signals", "NAME", "to attack; by default, all that the policy senses")
    add("--channel", help="observation (the default) or action")
    add("--paper", action="store_true", default=None, help="use the paper's own settings for each attack")
    add("--adaptive", action=argparse.BooleanOptionalAction, help="whether the attacker sees the defense; it does")
    several("--attack-option", "KEY=VALUE", "any other option of an attack")
    several("--defense-option", "KEY=VALUE", "an option of the defenses that have it, or NAME.KEY=VALUE for one")
    several("--task-option", "KEY=VALUE", "an option of the task")
    several("--plugin", "MODULE", "a module or .py file that registers attacks, defenses or metrics")
    add("--batch", metavar="N", help="episodes that run side by side; default 128")
    add("--out", type=Path, metavar="DIR", help="default results/eval-TIME")
    add("--overwrite", action="store_true", help="replace the results in --out")
    return parser


def evaluate(ctx: typer.Context) -> None:
    """Measure a policy's return against an attacker's budget, with and without defenses."""
    parser = _parser()
    given, strange = parser.parse_known_args(ctx.args)
    if strange:
        raise InputError(unknown("flag", strange[0], parser._option_string_actions))

    from robustrl_ros.report.curves import print_curves
    from robustrl_ros.report.table import console, progress_bar
    from robustrl_ros.results import store
    from robustrl_ros.runs.briefing import print_briefing
    from robustrl_ros.studies.eval.grid import Settings
    from robustrl_ros.studies.eval.study import Study

    plugins.load_installed()
    plugins.import_typed(given.plugin or ())
    try:
        study = Study(_policy(given), Settings.build(_settings(given)))
    except InputError as error:
        flags = {"policy": "policy_path", "task": "env_id", "steps": "attack_steps", "defenses": "defense"}
        if error.place and not error.source and (key := flags.get(str(error.place[0]), error.place[0])) in vars(given):
            error.place = (f"--{key}".replace("_", "-"), *(part for part in error.place[1:] if isinstance(part, str)))
        raise
    print_briefing(study.understood(), study.manifest)
    log, told = console(stderr=True), [""]
    with store.claim(given.out, "eval", given.overwrite, store.files_of("eval")) as folder, progress_bar() as bar:
        out, task = folder.path, bar.add_task("")

        def watch(doing: str, done: int, total: int) -> None:
            bar.update(task, description=doing, completed=done, total=total)
            if not log.is_terminal and doing != told[-1]:  # a log gets no bar
                log.print(f"[{done}/{total}] {doing}")
                told.append(doing)

        summary = study.run(out, watch)
    print_curves(study.manifest, summary)
    console().print(f"Results: {out / store.REPORT}", soft_wrap=True)


def _pairs(flag: str, typed: list[str] | None) -> dict[str, Any]:
    pairs = {}
    for key, equals, text in (each.partition("=") for each in typed or ()):
        if not equals:
            raise InputError(f"expected KEY=VALUE, not {key!r}", flag)
        pairs[key.strip().lower()] = parse_document(text, f"{flag} {key}").data
    return pairs


def _settings(given: argparse.Namespace) -> dict[str, Any]:
    from robustrl_ros.defenses.base import DEFENSES

    attack = {key: value for flag, key in _ATTACK_FLAGS.items() if (value := getattr(given, flag)) is not None}
    options, stacks = _pairs("--defense-option", given.defense_option), []
    offered: list[str] = []
    for typed in given.defense or ["none"]:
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
    return {key: getattr(given, key) for key in _SETTINGS} | {
        "defense": stacks,
        "attack_options": attack | _pairs("--attack-option", given.attack_option),
        "task_options": _pairs("--task-option", given.task_option),
    }


def _policy(given: argparse.Namespace) -> str:
    from robustrl_ros.policies.callables import is_callable_name
    from robustrl_ros.policies.loading import describe_policy, locate_policy

    with within("algorithm"):
        algorithm = given.algorithm and choose("algorithm", given.algorithm, _ALGORITHMS)
    if typed := given.policy_path:
        if is_callable_name(typed):  # the user who types a module's name has asked for it
            plugins.trust(Path.cwd())
        with within("policy"):
            found = algorithm and getattr(describe_policy(locate_policy(typed, Path.cwd())), "algorithm", algorithm)
        if found != algorithm:
            raise InputError(f"{typed} is a {found} checkpoint, not {algorithm}", "algorithm")
        return str(typed)
    bundled = {}
    for name in shipped("policies"):
        source = describe_policy(name)
        if getattr(source, "algorithm", None):
            bundled[name] = (source.env, source.algorithm)  # type: ignore[attr-defined]
            if (str(given.env_id).lower(), algorithm) == (bundled[name][0].lower(), bundled[name][1]):
                return name
    choices = ", ".join(f"{name} ({kind} on {env})" for name, (env, kind) in bundled.items())
    raise InputError(f"give one, or the --env-id and --algorithm of one of {choices}", "policy")
