"""`playback.json`: the worst failure and its twin, as the page plays them."""

from __future__ import annotations

import json
from pathlib import Path

from robustrl_ros.core.files import write_file
from robustrl_ros.core.options import check_format
from robustrl_ros.metrics.record import Json
from robustrl_ros.results import store
from robustrl_ros.results.manifest import FLOOR, Manifest
from robustrl_ros.results.summary import Summary, WorstEpisode

FORMAT = 1


def failures(summary: Summary) -> list[WorstEpisode]:
    """Among its worst episodes. Those of an earlier release have no cause."""
    return [each for each in summary.worst if (each.cause or each.success is False) and each.condition != FLOOR]


def episode_to_play(manifest: Manifest, summary: Summary) -> WorstEpisode | None:
    """The worst that failed, if the same episode can be run again."""
    return next(iter(failures(summary)), None) if manifest.repeats and not manifest.severity_changes else None


def write_playback(out: Path, row: int, played: Json | None) -> None:
    if played:
        write_file(out / store.PLAYBACK, json.dumps({"format": FORMAT, "row": row, **played}, separators=(",", ":")))


def read_playback(out: Path) -> Json | None:
    if not (out / store.PLAYBACK).is_file():
        return None
    check_format(played := store.read_json(out / store.PLAYBACK), FORMAT, "playbacks")
    return played
