"""`robustrl collect`."""

import contextlib
import shlex
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robustrl_ros.cli.calibrate import warn
from robustrl_ros.cli.options import Overrides, TrustCode
from robustrl_ros.cli.study_running import LOG_EVERY
from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.files import replace_file
from robustrl_ros.core.plugins import require

if TYPE_CHECKING:
    from robustrl_ros.bags.reading import BagReader
    from robustrl_ros.engine.runner import Runner
    from robustrl_ros.policies.base import PolicySource
    from robustrl_ros.training.offline.dataset import Dataset

_BAGS = (".mcap", ".db3")


def collect(
    source: Annotated[str, typer.Argument(help="A scenario, or the results folder or bag of a `run` on ROS.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The dataset, which ends in .hdf5.")],
    steps: Annotated[
        int | None, typer.Option(min=1, max=10**9, help="At least so many, in place of the scenario's episodes.")
    ] = None,
    actions: Annotated[
        str, typer.Option(metavar="commanded|applied", help="The policy's own, or as the shifts left them.")
    ] = "commanded",
    card: Annotated[
        str | None, typer.Option(metavar="POLICY", help="On a robot, record this card's terms, not the policy's.")
    ] = None,
    condition: Annotated[list[str] | None, typer.Option(help="Of a bag, only this one. Repeat it.")] = None,
    scenario: Annotated[str | None, typer.Option(help="The one that was run, for a bag without its folder.")] = None,
    overrides: Overrides = None,
    batch: Annotated[int | None, typer.Option(min=1, max=4096, help="Episodes side by side: 32.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a dataset that this wrote.")] = False,
    trust_code: TrustCode = False,
) -> None:
    """Record a dataset for offline training, from a scenario or from a run's bag."""
    require("h5py", "rl", "collect")
    from robustrl_ros.bags.reading import BagReader
    from robustrl_ros.bags.trials import trials
    from robustrl_ros.engine.rollout import DEFAULT_BATCH
    from robustrl_ros.policies.loading import describe_policy, locate_policy
    from robustrl_ros.training.offline import collecting
    from robustrl_ros.training.offline.dataset_files import write_dataset
    from robustrl_ros.training.offline.encoding import Encoding

    applied = choose("actions", actions, ("commanded", "applied")) == "applied"
    _check_out(out := out.expanduser(), overwrite)
    path = Path(source).expanduser()
    is_bag = path.suffix.lower() in _BAGS or any(file.suffix.lower() in _BAGS for file in path.glob("*"))
    barred = {"--steps": steps, "--batch": batch, "--set": overrides}
    for flag in (
        flag for flag, x in (barred if is_bag else {"--condition": condition, "--scenario": scenario}).items() if x
    ):
        raise InputError(f"{source} is {'a bag' if is_bag else 'a scenario'}, which takes no {flag}")
    with within("--card"):
        terms = describe_policy(locate_policy(card, Path.cwd())) if card else None
    bag = BagReader(path) if is_bag else None
    runner = _of_bag(bag, scenario, terms, trust_code) if bag else _simulated(source, overrides or [], trust_code)
    if terms and not runner.plan.interface.robot:
        raise InputError("a card drives a robot, and this task has none", "--card")
    made_by = f"the bag {path.resolve().name}" if bag else f"{runner.plan.source.name} in {runner.plan.scenario.name}"
    origin = collecting.origin_of(runner, terms or runner.plan.source, f"{made_by}, with {actions.lower()} actions")
    encoding = Encoding(runner, origin.card)
    if bag:
        wanted = [name.strip().lower() for name in condition or ()]
        parts = collecting.recorded(trials(bag, runner.plan.interface, wanted), encoding, applied, bag.warnings)
    else:
        parts = collecting.simulated(runner, encoding, steps, batch or DEFAULT_BATCH, applied)
    tally = _Tally(steps, bag.warnings if bag else [], bool(condition))
    replace_file(out, lambda partial: write_dataset(partial, tally(parts), origin))
    print(f"{out} has {tally.steps:,} steps, in {tally.episodes:,} episodes with a mean return of {tally.mean:.4g}.")
    print(f"Learn from it with: robustrl train offline --dataset {shlex.quote(str(out))}")


def _check_out(out: Path, overwrite: bool) -> None:
    from robustrl_ros.training.offline.dataset_files import is_ours

    if out.suffix.lower() not in (".hdf5", ".h5"):
        raise InputError(f"a dataset is written as HDF5, so name it {out.stem}.hdf5", "--out")
    if out.exists() and not is_ours(out):
        raise InputError(f"this would replace {out}, which this command did not write; move it", "--out")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists; choose another, or pass --overwrite", "--out")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {out.parent}: {error.strerror}", "--out") from None


def _simulated(scenario: str, overrides: list[str], trust_code: bool) -> "Runner":
    from robustrl_ros.policies.node import is_node
    from robustrl_ros.runs.preparation import prepare, read_scenario, runner_for

    stated = read_scenario(scenario, overrides, trust_code)
    if is_node(stated.policy):
        raise InputError("what a node was sent is not kept, so there is nothing to record; give its policy as a card")
    if stated.plant == "real" or stated.clock == "realtime":
        raise InputError("this simulates in lockstep; `run` that scenario, and then collect from its results folder")
    prepared = prepare(runner_for(stated))
    for note in prepared.notes:
        print(note)
    return prepared.runner


def _of_bag(bag: "BagReader", scenario: str | None, terms: "PolicySource | None", trust_code: bool) -> "Runner":
    """A simulator of the run's task, which is never stepped. With `terms`, the run's own policy is not needed."""
    from robustrl_ros.core.stored import reading_stored
    from robustrl_ros.engine.runner import Runner
    from robustrl_ros.engine.scenario import EXPERT
    from robustrl_ros.results import store
    from robustrl_ros.runs.preparation import read_scenario

    if not scenario and not (bag.folder / store.RESOLVED).is_file():
        raise InputError(f"{bag.folder} is not the folder of a `run`; for a run's bag alone, give its --scenario")
    with contextlib.nullcontext() if scenario else reading_stored():
        stated = read_scenario(
            scenario or str(bag.folder / store.RESOLVED), [f"policy={EXPERT}"] * bool(terms), trust_code
        )
        changes: dict[str, object] = {
            "shifts": [],
            "defenses": [],
            "require": {},
            "level": None,
            "level_schedule": None,
        }
        changes |= {"plant": "sim", "clock": "lockstep", "policy": terms or stated.policy}
        runner = Runner.load(stated.model_copy(update=changes))
    if stated.hardware and runner.plan.hardware.dry_run:
        raise InputError("this was a dry run, whose commands never reached the robot")
    return runner


class _Tally:
    def __init__(self, wanted: int | None, warnings: list[str], filtered: bool) -> None:
        self.wanted, self.warnings, self.filtered = wanted, warnings, filtered
        self.steps, self.episodes, self.reward = 0, 0, 0.0

    @property
    def mean(self) -> float:
        return self.reward / self.episodes

    def __call__(self, parts: Iterator["Dataset"]) -> Iterator["Dataset"]:
        said = time.monotonic()
        for part in parts:
            self.steps, self.episodes = self.steps + len(part), self.episodes + int(part.ends.sum())
            self.reward += float(part.rewards.sum(dtype=float))
            if time.monotonic() - said > LOG_EVERY:
                said = time.monotonic()
                print(f"{self.steps:,}{f' of {self.wanted:,}' if self.wanted else ''} steps", file=sys.stderr)
            yield part
        warn(self.warnings)
        if not self.steps:
            raise InputError(
                "the bag holds no step with a command and a reward" + " in that --condition" * self.filtered
            )
