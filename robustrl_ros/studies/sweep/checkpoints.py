"""Which file of a training run is evaluated. The rule is declared beforehand, and never looks at a result."""

from __future__ import annotations

import glob
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robustrl_ros.core.errors import InputError
from robustrl_ros.engine.scenario import locate_unless_expert
from robustrl_ros.policies.node import is_node

RULES = ("exact_last", "as_given")
MAX_CHECKPOINTS = 100  # of one policy
_STEP = re.compile(r"(?:^|[_-])(\d+)(?:_steps)?$")
_TIME = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d$")
_NETWORKS = (".zip", ".onnx", ".pt")


@dataclass(frozen=True)
class Picked:
    policy: Any
    how: str


def pick(typed: Any, folder: Path, rule: str) -> list[Picked]:
    """One checkpoint for each training run that `typed` names: a policy, a run's folder, or a glob of those."""
    if is_node(typed) or not isinstance(typed, str | Path):
        return [Picked(typed, "as given")]
    path = folder / Path(typed).expanduser()
    if path.exists() or not glob.has_magic(str(typed)):
        return [_of_run(locate_unless_expert(str(typed), folder), rule)]
    matches = sorted(glob.glob(str(Path(typed).expanduser()), root_dir=folder))  # noqa: PTH207 - it may be absolute
    if not 0 < len(matches) <= MAX_CHECKPOINTS:
        raise InputError(f"{path} matches {len(matches)} files; it must match 1 to {MAX_CHECKPOINTS}")
    return [_of_run(str((folder / match).resolve()), rule) for match in matches]


def saved_in(folder: Path) -> list[Path]:
    """A run's checkpoints, but for the one that its trainer thought best."""
    saved = (
        x for x in folder.iterdir() if x.suffix in _NETWORKS or (x / "card.yaml").exists() or _is_numbered_export(x)
    )
    return [each for each in saved if "best" not in each.stem.lower()]


def _is_numbered_export(path: Path) -> bool:
    files = (*path.glob("*"), *path.glob("exported/*")) if path.is_dir() and step_of(path) is not None else ()
    return any(file.suffix in _NETWORKS for file in files)


def step_of(path: Path) -> int | None:
    """A run that is named by its time ends in a number too."""
    return int(found[1]) if (found := _STEP.search(path.stem)) and not _TIME.search(path.stem) else None


def _of_run(located: str, rule: str) -> Picked:
    path = Path(located)
    if rule == "as_given" or not path.is_absolute() or not path.is_dir() or (path / "card.yaml").is_file():
        return Picked(located, "as given")
    steps = {each: step_of(each) for each in saved_in(path)}
    numbered = {each: step for each, step in steps.items() if step is not None}
    if len(numbered) < len(steps) or not steps:  # one without a number is the run's final model
        finals = [each for each in steps if each not in numbered]
        return Picked(str(finals[0]), "the final one") if len(finals) == 1 else Picked(located, "as given")
    last = [each for each, step in numbered.items() if step == max(numbered.values())]
    if len(last) > 1:
        raise InputError(f"{' and '.join(map(str, sorted(last)))} are both the last checkpoint; name one")
    return Picked(str(last[0]), f"the last of {len(numbered)}")
