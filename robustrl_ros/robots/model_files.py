"""The files that an MJCF model is made of."""

from __future__ import annotations

import html
import itertools
import os
import re
from pathlib import Path

# MuJoCo reads files that a strict XML parser refuses, such as those with `--` in a comment.
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_ATTRIBUTE = re.compile(r"""\b(file\w*|meshdir|texturedir|assetdir)\s*=\s*(["'])(.*?)\2""", re.DOTALL)


def model_files(model: Path) -> list[Path]:
    """The model, and its includes, attached models, meshes, height fields, textures and skins, at any depth.

    MuJoCo looks for a file in several folders. If more than one of them has it, all are listed.
    """
    stated = {model: _attributes(model)}
    while True:
        folders = {"", *(value for own in stated.values() for key, value in own if key.endswith("dir"))}
        found = {
            _without_dots(base / folder / name)
            for xml, own in stated.items()
            for key, value in own
            if key.startswith("file")
            for base, folder, name in itertools.product({model.parent, xml.parent}, folders, {value, Path(value).name})
            if (name == value or folder or model.suffix == ".urdf") and (base / folder / name).is_file()
        }
        if model.suffix.lower() == ".urdf":
            found.update(filter(None, (find_mesh(model, value) for _, value in stated[model])))
        if found <= stated.keys():
            return [model, *sorted(stated.keys() - {model})]
        stated |= {file: _attributes(file) for file in found - stated.keys()}


def _without_dots(file: Path) -> Path:
    """Its links stay, unless a `..` goes up from one."""
    plain = Path(os.path.normpath(file))
    return plain if plain.is_file() and plain.samefile(file) else file.resolve()


def stated_attributes(model: Path, tag: str) -> set[str]:
    """Those that the model writes in such a tag. A parsed model does not tell one at its default from one left out."""
    tags = [inside for file in model_files(model) for inside in re.findall(rf"<{tag}\s([^<>]*)", _markup(file))]
    return {name for inside in tags for name in re.findall(r"\b(\w+)\s*=", inside)}


def _markup(file: Path) -> str:
    is_xml = file.suffix.lower() in (".xml", ".mjcf", ".urdf")
    return _COMMENT.sub("", file.read_text("utf-8", "replace")) if is_xml else ""


def _attributes(file: Path) -> list[tuple[str, str]]:
    return [(key, html.unescape(value).replace("\\", "/")) for key, _, value in _ATTRIBUTE.findall(_markup(file))]


def find_mesh(urdf: Path, named: str) -> Path | None:
    """A URDF names a mesh from the root of its ROS package, which is one of the folders above it."""
    parts = Path(re.sub(r"^package://|^file://", "", named)).parts
    folders = urdf.resolve().parents if named.startswith("package://") else [urdf.parent]
    found = (folder.joinpath(*parts[skipped:]) for folder in folders for skipped in (0, 1))
    return next((path for path in found if path.is_file()), None)
