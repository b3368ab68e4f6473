"""`report.html`: one file that opens offline. Its policy lets no script run but its own."""

from __future__ import annotations

import base64
import hashlib
import itertools
import json
import shlex
from pathlib import Path

import jinja2

from robustrl_ros.core.files import write_file
from robustrl_ros.report import plots, wording
from robustrl_ros.report.blocks import Page
from robustrl_ros.report.causes import in_words
from robustrl_ros.report.wording import Json
from robustrl_ros.results import store
from robustrl_ros.results.episode_file import each_episode
from robustrl_ros.results.manifest import Manifest
from robustrl_ros.results.playback_file import read_playback
from robustrl_ros.results.summary import Summary


def _replay(out: Path, manifest: Manifest) -> str | None:
    """The command that replays a row, less its number. Nothing replays what ran in real time."""
    if not manifest.repeats:
        return None
    scenarios = [each.scenario for each in manifest.stored_subjects]
    code = any(each.get("plugins") or ":" in Path(each["policy"]).name for each in scenarios)
    return shlex.join(["robustrl", "replay", str(out.resolve()), "--video", *["--trust-code"] * code, "--row"])


def read_frames(out: Path) -> Json:
    path = out / store.FRAMES
    frames: Json = store.read_json(path)["conditions"] if path.is_file() else {}
    return frames


def write_html(out: Path, page: Page, manifest: Manifest, summary: Summary) -> None:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    played = read_playback(out)
    script = "".join(
        (Path(__file__).parent / name).read_text("utf-8") for name in ["tables.js", *["player.js"] * bool(played)]
    )
    text = templates.get_template("page.html.j2").render(
        page=page,
        manifest=manifest,
        summary=summary,
        say=wording,
        plots=plots,
        in_words=in_words,
        settings=json.dumps(
            manifest.definition or manifest.scenario or manifest.compared, indent=2, ensure_ascii=False
        ),
        command=shlex.join(manifest.command),
        replay=_replay(out, manifest),
        frames=read_frames(out),
        played=played,
        played_row=played and next(itertools.islice(each_episode(out), played["row"] - 1, None), None),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_file(out / store.REPORT, text)
