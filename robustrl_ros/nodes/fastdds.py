"""Copies of Fast DDS profiles, with the settings that keep Cyclone DDS programs alive and the safe stop apart."""

from __future__ import annotations

import atexit
import os
import tempfile
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.resources import resource

PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
_IN_FOLDER = ("DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml")
_PROPERTY = "fastdds.type_propagation"


def without_type_propagation() -> Path:
    """A file with all the profiles that Fast DDS would have read. A copy of the user's lasts as long as this process.

    Cyclone DDS 0.10.2 crashes on the type descriptions that Fast DDS 3 announces, and only a profile turns them off.
    """
    ours = resource("config", "dds", "fastdds.xml")
    sources = [*filter(None, map(os.environ.get, PROFILE_VARIABLES))][:1]
    if os.environ.get("SKIP_DEFAULT_XML_FILE") != "1":
        sources += [name for name in _IN_FOLDER if Path(name).is_file()][:1]
    if not sources:
        return ours
    root = Element("dds")
    profiles = SubElement(root, "profiles")
    for section in (section for source in sources for section in _sections(source)):
        if section.tag == "profiles":
            profiles.extend(section)
        else:
            root.append(section)
    if defaults := profiles.findall("participant[@is_default_profile='true']"):
        for participant in defaults:
            _turn_off(participant)
    else:
        profiles.extend(_sections(str(ours))[0])
    return _written(root)


def without_shared_memory(profile: str) -> Path:
    """A copy whose participants have none of its shared-memory transports."""
    root = Element("dds")
    root.extend(_sections(profile))
    shared = {x.findtext("transport_id") for x in root.iter("transport_descriptor") if x.findtext("type") == "SHM"}
    for transports in root.iter("userTransports"):
        transports[:] = [each for each in transports if each.text not in shared]
    return _written(root)


def _written(root: Element) -> Path:
    with tempfile.NamedTemporaryFile(prefix="robustrl-", suffix=".xml", delete=False) as file:
        ElementTree.ElementTree(root).write(file, "utf-8")
    atexit.register(Path(file.name).unlink, missing_ok=True)
    return Path(file.name)


def _sections(source: str) -> list[Element]:
    try:
        inline = source.startswith("data://")
        root = ElementTree.fromstring(source.removeprefix("data://") if inline else Path(source).read_bytes().lstrip())
    except (OSError, ElementTree.ParseError) as error:
        raise InputError(f"cannot read the Fast DDS profile {source[:200]}: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return list(root) if root.tag == "dds" else [root]


def _turn_off(participant: Element) -> None:
    """Unless the user has set it."""
    parent = participant
    for tag in ("rtps", "propertiesPolicy", "properties"):
        child = parent.find(tag)
        parent = SubElement(parent, tag) if child is None else child
    if all(each.findtext("name", "").strip() != _PROPERTY for each in parent):
        entry = SubElement(parent, "property")
        SubElement(entry, "name").text, SubElement(entry, "value").text = _PROPERTY, "disabled"
