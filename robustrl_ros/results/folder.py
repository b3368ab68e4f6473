"""Taking a folder for results: which files each command may write there, and whether there is room."""

from __future__ import annotations

import contextlib
import datetime
import shutil
from collections.abc import Sequence
from pathlib import Path

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.files import (
    RESERVE,
    WriteError,
    hold_reserve,
)
from robustrl_ros.core.folders import OutputFolder
from robustrl_ros.results import store
from robustrl_ros.results.manifest import Manifest, read_manifest

CLOSING = (store.MANIFEST, store.SUMMARY, store.REPORT, store.JUNIT)  # what is written from the episodes on disk
_STUDY = (store.JOURNAL, f"{store.JOURNAL}-journal")
_LATER_BAGS = [f"run-{'[0-9]' * digits}.mcap" for digits in (1, 2, 3)]
_WRITTEN = {
    "run": (store.RESOLVED, store.CALIBRATION, store.BAG, *_LATER_BAGS, store.VOIDED, store.FAILURE),
    "emulate": (store.BAG, store.EVENTS), "eval": _STUDY, "sweep": _STUDY, "compare": _STUDY, "preflight": _STUDY,
    "margins": (*_STUDY, store.MARGINS), "search": (*_STUDY, store.FAILING, store.RANGES),
    "watch": (store.TENSORBOARD,),
}  # fmt: skip


def files_of(command: str, video: bool = False) -> list[str]:
    """The patterns of all that a command may write to its results folder."""
    return [*CLOSING, store.EPISODES, store.FRAMES, store.PLAYBACK, *_WRITTEN.get(command, ()), *[store.VIDEO] * video]


def _unrecorded(out: Path) -> list[str]:
    """Without a record, a manifest of ours shows which files its command wrote."""
    try:
        manifest = store.read_json(out / store.MANIFEST)
    except InputError:
        return []
    if not {"format", "status", "versions", "command"} <= manifest.keys():
        return []
    filmed = any(str(word).lower() in ("--video", "video:=true", "video:=1") for word in manifest["command"])
    return files_of("emulate" if manifest.get("engine") == "emulate" else Manifest.kind_of(manifest), filmed)


def reopen(out: Path, files: Sequence[str], carried: Sequence[str] = ()) -> OutputFolder:
    """Take a folder that holds results, to write `files` again. The content of those `carried` is read and kept."""
    with contextlib.ExitStack() as closing:
        folder = closing.enter_context(OutputFolder(out, "results", _unrecorded))
        folder.check(name for name in files if name not in carried)
        folder.begin(files)
        hold_reserve(out)
        closing.pop_all()
    return folder


def claim(out: Path | None, name: str, overwrite: bool, files: Sequence[str]) -> OutputFolder:
    """Take a folder for one run's results. `overwrite` removes the files that an earlier run wrote, and no others."""
    with contextlib.ExitStack() as closing:
        folder = closing.enter_context(OutputFolder(out.expanduser() if out else _new(name), "results", _unrecorded))
        folder.check(files)
        if not overwrite and folder.own_files():
            raise InputError(
                f"{folder.path} already holds results; choose another --out, or pass --overwrite to replace them"
            )
        folder.begin(files, clear=True)
        hold_reserve(folder.path)
        closing.pop_all()
    return folder


def _binding(before: Manifest) -> list[str]:
    """Until something has been measured, a mistyped setting may be put right."""
    return list(before.definition) if before.compared else ["folder"]


def claim_or_resume(out: Path | None, manifest: Manifest, overwrite: bool) -> OutputFolder:
    """For a command whose episodes lie in folders inside its own, which resume by themselves."""
    files, held = files_of(manifest.kind), out and out.expanduser()
    if not held or overwrite or not (held / store.MANIFEST).exists():
        folder = claim(out, manifest.kind, overwrite, files)
        manifest.write(folder.path)
    elif (before := read_manifest(held)).kind != manifest.kind:
        raise InputError(f"{held} holds results from `{before.kind}`; choose another --out")
    elif changed := [key for key in _binding(before) if manifest.definition.get(key) != before.definition.get(key)]:
        raise InputError(f"{held} was begun with other settings ({', '.join(changed)}); choose another --out")
    else:
        folder, manifest.started = reopen(held, files), before.started
    return folder


def league_folders(out: Path) -> list[Path]:
    """Those of its policies, if it holds a league."""
    if (
        not (out / store.MANIFEST).is_file()
        or (manifest := store.read_json(out / store.MANIFEST)).get("kind") != "league"
    ):
        return []
    return [x for x in out.iterdir() if x.name in manifest.get("compared", ()) and x.is_dir() and not x.is_symlink()]


def remove_results(out: Path) -> None:
    """Those that we wrote, and the folder if it has nothing else."""
    with OutputFolder(out, "results") as folder:
        folder.begin((), clear=True)
    if folder.is_empty():
        shutil.rmtree(out)


def _new(name: str) -> Path:
    stem = Path("results", f"{name}-{datetime.datetime.now():%Y%m%d-%H%M%S}")
    for folder in (stem, *(Path(f"{stem}-{n}") for n in range(2, 100))):
        try:
            folder.mkdir(parents=True)
            return folder
        except OSError as error:
            if not folder.exists():
                raise InputError(f"cannot write to {folder}: {error.strerror}; give --out") from None
    raise InputError(f"too many runs began at once in {stem.parent}; give --out")


def bags(out: Path) -> tuple[list[Path], Path]:
    """A run's bags, and the name of its next. One on hardware has another for each time that it is resumed."""
    found = [out / store.BAG]
    while found[-1].exists():
        found.append(out / f"run-{len(found) + 1}.mcap")
    return found[:-1], found[-1]


class DiskSpace:
    """A run may finish its writing on the folder's reserve, but must then start no more episodes."""

    def __init__(self, out: Path) -> None:
        self._out, self._reserved = out, (out / RESERVE).exists()

    def check(self) -> None:
        if self._reserved and not (self._out / RESERVE).exists():
            raise WriteError(self._out, "No space left on device")
