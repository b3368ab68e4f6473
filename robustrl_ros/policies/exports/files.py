"""Which files make up a legged trainer's export."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from robustrl_ros.core.documents import MAX_BYTES, Document, parse_document, read_document
from robustrl_ros.core.errors import InputError
from robustrl_ros.policies.exports.importer import METADATA, importers

_PYTHON_NAME = re.compile(rb"""!!python/name:([\w.%]+)(?: ''| "")?""")
_TOP_LEVEL_KEY = rb"(?m)(^|[{,]\s*)\W{0,4}(%b)\W? *:"
_RUN_NAME = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d")
_NOT_SETTINGS = re.compile(r"(env|agent)\.pkl|card.*\.ya?ml|[._].*|.*(\.(py|md|txt|diff|bak|orig)|~)", re.IGNORECASE)
"""What else `params/` may hold: the same settings as pickles and source, a card made from them, notes and backups."""


@dataclass(frozen=True)
class Export:
    folder: Path  # of the run
    network: Path | None
    side_files: dict[str, Path]  # by their usual names

    @property
    def decisive(self) -> bool:
        return any(importer.decisive and importer.file in self.side_files for importer in importers())

    def unread_files(self) -> list[Path]:
        """Files among the settings that nothing here reads."""
        others = set((self.folder / "params").glob("*")) - {*self.side_files.values(), self.network}
        return sorted(path for path in others if path.is_file() and not _NOT_SETTINGS.fullmatch(path.name))

    def check_run(self, name: str) -> None:
        """Trainers name a run, its folder and sometimes its network by the time at which it began."""
        ours, theirs = (_RUN_NAME.search(text) for text in (self.folder.name, name))
        if self.side_files and ours and theirs and ours[0] != theirs[0]:
            raise InputError(
                f"{self.network} is from the run {theirs[0]}, but the settings beside it are in the folder of the run "
                f"{ours[0]}. Put it with its own params/"
            )


def marks() -> dict[str, bytes]:
    """For each settings file's usual name, the keys by which it is told."""
    return {importer.file: importer.mark.encode() for importer in importers() if importer.file != METADATA}


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def kind_of(path: Path) -> str | None:
    """The usual name of a trainer's file, told by the keys at its top level."""
    text = _head(path)
    return next((kind for kind, mark in marks().items() if re.search(_TOP_LEVEL_KEY % mark, text)), None)


def is_side_file(path: Path) -> bool:
    return path.name in marks() and path.is_file() and (path.parent.name == "params" or kind_of(path) == path.name)


def read_side_file(path: Path) -> Document:
    """mjlab writes a function as a tag with no value. Here its name becomes the value; nothing is imported."""
    document = parse_document(_PYTHON_NAME.sub(rb"'\1'", _head(path)), str(path))
    return document if isinstance(document.data, dict) else read_document(path)


def find_export(path: Path) -> Export:
    """From a run's folder, its network, or one of its settings files."""
    is_network = path.suffix.lower() in (".onnx", ".pt") and not path.is_dir()
    folder = path if path.is_dir() else path.parent
    if folder.name in ("params", "exported"):
        folder = folder.parent
    side_files: dict[str, Path] = {}
    for kind in marks():
        loose = [x for x in (folder / "exported" / kind, folder / kind) if x.is_file() and kind_of(x) == kind]
        found = [each for each in (folder / "params" / kind, *loose) if each.is_file()]
        if len({_head(each) for each in found}) > 1:
            raise InputError(f"{found[0]} and {found[-1]} differ; keep the one that is this network's")
        if found:
            side_files[kind] = found[0]
    if not is_network and not path.is_dir() and path not in side_files.values():
        side_files[kind_of(path) or "env.yaml"] = path
    networks = sorted(each for place in (folder / "exported", folder) for each in place.glob("*.onnx"))
    usual = [folder / "exported/policy.onnx", folder / "policy.onnx", folder / f"{folder.name}.onnx"]
    own = [each for each in usual if each.is_file()] or (networks if len(networks) == 1 else [])
    if not is_network:
        return Export(folder, next((x for x in (*own, folder / "exported/policy.pt") if x.is_file()), None), side_files)
    if side_files and path not in own:
        raise InputError(
            f"nothing shows that {next(iter(side_files.values()))} belongs to {path.name}, and not to "
            f"{next(each.name for each in (*own, *networks) if each != path)}. Give each network a folder of its own, "
            "with a copy of its params/"
        )
    return Export(folder, path, side_files)


def is_export(path: Path, holds_a_zip: bool = False) -> bool:
    """Whether the folder, network or settings file is a legged trainer's."""
    if path.is_dir():
        export = find_export(path)
        return (
            export.decisive
            if holds_a_zip
            else bool(export.side_files or (export.network and is_export(export.network)))
        )
    if path.suffix.lower() != ".onnx":
        return is_side_file(path)
    from robustrl_ros.policies.networks.onnx_network import read_onnx

    mark = "|".join(importer.mark for importer in importers() if importer.file == METADATA)
    return any(re.fullmatch(mark, x.key) for x in read_onnx(path).metadata_props) or find_export(path.parent).decisive
