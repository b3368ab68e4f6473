"""`report.html`: one file that opens offline, and runs no script."""

from __future__ import annotations

import json
import shlex
from pathlib import Path
from typing import Any

import jinja2

from robustrl_ros.core.files import write_file
from robustrl_ros.report import plots, wording
from robustrl_ros.report.wording import Json


def _replay(out: Path, manifest: Json) -> str | None:
    """The command that replays a row, less its number. Nothing replays what ran in real time."""
    if manifest["robot"] != "simulated" or manifest.get("scenario", {}).get("clock") == "realtime":
        return None
    scenarios = [each["scenario"] for each in manifest.get("subjects", [manifest] * ("scenario" in manifest))]
    code = any(each.get("plugins") or ":" in Path(each["policy"]).name for each in scenarios)
    return shlex.join(["robustrl", "replay", str(out.resolve()), "--video", *["--trust-code"] * code, "--row"])


def read_frames(out: Path) -> Json:
    path = out / "frames.json"
    frames: Json = json.loads(path.read_text(encoding="utf-8"))["conditions"] if path.is_file() else {}
    return frames


def write_html(path: Path, template: str, manifest: Json, summary: Json, settings: Any, **context: Any) -> None:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    page = templates.get_template(template).render(
        manifest=manifest,
        summary=summary,
        say=wording,
        plots=plots,
        settings=json.dumps(settings, indent=2, ensure_ascii=False),
        command=shlex.join(manifest["command"]),
        replay=_replay(path.parent, manifest),
        frames=read_frames(path.parent),
        **context,
    )
    write_file(path, page)
