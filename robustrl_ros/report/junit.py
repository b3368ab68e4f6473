"""`junit.xml`: the verdicts, for a user's CI."""

from __future__ import annotations

import re
from pathlib import Path
from xml.etree import ElementTree

from robustrl_ros.core.files import signed, write_file
from robustrl_ros.report import wording
from robustrl_ros.results.manifest import Manifest
from robustrl_ros.results.summary import Summary


def _legal(text: str) -> str:
    """XML has no way to write most control characters."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "?", text)


def write_junit(path: Path, manifest: Manifest, summary: Summary) -> None:
    """A run that did not finish is an error, so that it never passes for want of verdicts."""
    cases = [("the run finishes", None if summary.status == "done" else "error", summary.reason or summary.status)]
    for verdict, (met, line) in zip(summary.require, wording.verdicts(summary), strict=True):
        name = f"{verdict.condition}: {verdict.metric} {verdict.comparison} {verdict.threshold:g}"
        cases.append((name, None if met else "failure", line))
    cases += [(each.name, None if each.met else "failure", wording.check(each)) for each in summary.checks]
    counts = {f"{kind}s": str(sum(outcome == kind for _, outcome, _ in cases)) for kind in ("failure", "error")}
    root, title = ElementTree.Element("testsuites"), _legal(f"robustrl.{manifest.name}")
    suite = ElementTree.SubElement(root, "testsuite", counts, name=title, tests=str(len(cases)))
    for name, outcome, line in cases:
        case = ElementTree.SubElement(suite, "testcase", classname=title, name=_legal(name))
        ElementTree.SubElement(
            case, outcome or "system-out", {"message": _legal(line)} if outcome else {}
        ).text = _legal(line)
    ElementTree.indent(root)
    text = ElementTree.tostring(root, "utf-8", xml_declaration=True).decode().replace("\r", "&#13;")
    write_file(path, signed(f"{text}\n", "<!-- {} -->"))
