"""A user's demonstrations, from a folder in LeRobot's dataset format: v2.0, v2.1 or v3.0. LeRobot is not needed."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from PIL import Image
from pydantic import Field

from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.options import Options, one_or_many
from robustrl_ros.core.pictures import resized
from robustrl_ros.core.plugins import require
from robustrl_ros.policies.vla.card import ActionSpace, Gripper, VlaCard, World, default_arm
from robustrl_ros.policies.vla.conventions import ArmConventions
from robustrl_ros.training.imitation.demonstrations import Demonstration

VERSIONS = ("v2.0", "v2.1", "v3.0")
Keys = Annotated[list[str], one_or_many, Field(min_length=1)]


class DatasetLayout(Options):
    """What the dataset's columns mean. Several keys are joined end to end."""

    path: str | None = None  # or `--dataset`
    images: dict[str, str] = Field({})  # each camera's key: observation.images.CAMERA
    state: Keys = Field(["observation.state"])  # the seven joints in radians, then the hand
    actions: Keys = Field(["action"])
    action: ActionSpace = ActionSpace(space="joint", kind="absolute")
    gripper: Gripper = Gripper()  # in the actions
    hand: Gripper = Gripper()  # in the state; for a width in metres, {open: 0.08, closed: 0}
    world: World = World()


class Dataset:
    """Building one checks the metadata; `read` then loads the episodes."""

    def __init__(self, root: Path, layout: DatasetLayout, cameras: Mapping[str, tuple[int, int]]) -> None:
        require("pyarrow", "vla", "reading a dataset")
        self.root, self.layout, self._sizes = root, layout, list(cameras.values())
        try:
            info = self._info = json.loads((root / "meta" / "info.json").read_text(encoding="utf-8-sig"))
            self.fps, self._features = float(info["fps"]), dict(info["features"])
            widths = {key: int(np.prod(feature["shape"])) for key, feature in self._features.items()}
            pictures = [key for key, feature in self._features.items() if feature["dtype"] in ("image", "video")]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{root} is not a LeRobot dataset, with a meta/info.json ({error!r}). Fetch one from the hub with "
                "`hf download NAME --repo-type dataset --local-dir DIR`"
            ) from None
        self._version = choose("version of the dataset format", info.get("codebase_version"), VERSIONS)
        if not 1 <= self.fps <= 1000:
            raise InputError(f"its fps is {self.fps:g}, not from 1 to 1000")
        with within("images"):
            named = {choose("camera", camera, cameras): key for camera, key in layout.images.items()}
            self._cameras = [choose("image", named.get(c, f"observation.images.{c}"), pictures) for c in cameras]
        for name, wanted, what in (("state", 8, "seven joints"), ("actions", layout.action.width, "`action`")):
            with within(name):
                keys = [choose("column", key, widths.keys() - set(pictures)) for key in getattr(layout, name)]
                if (width := sum(widths[key] for key in keys)) != wanted:
                    raise InputError(f"it has {width} values, and {what} and the hand make {wanted}")
            setattr(layout, name, keys)
        own = {"action": layout.action, "world": layout.world, "images": {"": "none"}, "backend": {}}
        self._conventions = ArmConventions(VlaCard.build({"rate": min(self.fps, 500), **own}))

    def read(self, rate: float, picture_rate: float, most: int) -> list[Demonstration]:
        """Resampled to `rate`, which is at most the dataset's."""
        demonstrations: list[Demonstration] = []
        try:
            tasks = self._tasks()
            for number, table, places in self._episodes():
                with within(f"episode {number}"):
                    demonstrations.append(self._demonstration(table, places, tasks, rate, picture_rate))
                if len(demonstrations) == most:
                    break
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError, RuntimeError) as error:
            raise InputError(f"cannot read the dataset {self.root}: {type(error).__name__}: {error!s:.300}") from None
        if sum(((own.width - own.width.mean()) * own.gripper).sum() for own in demonstrations) > 0:
            raise InputError(
                "the hand is wider when it is told to close; check `open` and `closed` in it and in `gripper`", "hand"
            )
        return demonstrations

    def _file(self, template: str, **fields: Any) -> Path:
        if re.search(r"\{(?!\w+(:0?\dd)?\})", template) or ".." in (path := Path(template.format(**fields))).parts:
            raise InputError(f"its info.json has the path {template[:80]!r}, which is not one inside the dataset")
        return self.root / path.relative_to(path.anchor)

    def _lines(self, name: str) -> list[dict[str, Any]]:
        lines = (self.root / "meta" / name).read_text(encoding="utf-8-sig").splitlines()
        return [json.loads(line) for line in lines if line.strip()]

    def _tasks(self) -> dict[int, str]:
        import pyarrow.parquet as pq

        if self._version != "v3.0":
            return {row["task_index"]: row["task"] for row in self._lines("tasks.jsonl")}
        rows = pq.read_table(self.root / "meta" / "tasks.parquet").to_pylist()  # the text is pandas' index
        return {row["task_index"]: row.get("task", row.get("__index_level_0__")) or "" for row in rows}

    def _episodes(self) -> Iterator[tuple[int, Any, dict[str, tuple[Path, float]]]]:
        """Each one's number, its rows, and for each video the file and the time in it at which the episode starts."""
        import pyarrow.parquet as pq

        info, videos = self._info, [key for key in self._cameras if self._features[key]["dtype"] == "video"]
        if self._version != "v3.0":
            for number in (row["episode_index"] for row in self._lines("episodes.jsonl")):
                at = {"episode_chunk": number // info["chunks_size"], "episode_index": number}
                places = {key: (self._file(info["video_path"], video_key=key, **at), 0.0) for key in videos}
                yield number, pq.read_table(self._file(info["data_path"], **at)), places
            return
        for path in sorted((self.root / "meta" / "episodes").rglob("*.parquet")):
            for row in pq.read_table(path).to_pylist():

                def file(template: str, prefix: str, row: dict[str, Any] = row, **more: str) -> Path:
                    indices = {name: row[f"{prefix}/{name}"] for name in ("chunk_index", "file_index")}
                    return self._file(info[template], **indices, **more)

                places = {
                    key: (file("video_path", f"videos/{key}", video_key=key), row[f"videos/{key}/from_timestamp"])
                    for key in videos
                }
                own = [("episode_index", "=", row["episode_index"])]
                yield row["episode_index"], pq.read_table(file("data_path", "data"), filters=own), places

    def _demonstration(
        self, table: Any, places: dict[str, tuple[Path, float]], tasks: dict[int, str], rate: float, picture_rate: float
    ) -> Demonstration:
        layout, table = self.layout, table.sort_by("frame_index")
        state, actions = (
            np.column_stack([np.array(table[key].to_pylist(), dtype=float) for key in keys])
            for keys in (layout.state, layout.actions)
        )
        joints = state[:, :7]
        if not (np.isfinite(state).all() and np.isfinite(actions).all()):
            raise InputError("it has NaN or infinity")
        beyond = np.abs(joints - np.clip(joints, *default_arm().column("range").T))
        if (beyond > 0.6).any():  # an older arm's range is up to 0.57 rad wider
            raise InputError("its state is beyond the arm's limits; the first seven values must be joints in radians")
        targets = self._conventions.target(actions, joints, joints, joints)
        if layout.action.origin == "target":
            for step in range(1, len(targets)):
                targets[step] = self._conventions.target(actions[step, None], *[targets[step - 1, None]] * 3)
        stride = self.fps / rate
        steps = np.rint(np.arange(0, len(joints) - 0.5, stride)).astype(int)
        ends = np.append(steps[1:] - 1, len(joints) - 1)  # a slower policy asks for where the faster one got to
        pictured = np.arange(0, len(steps), max(round(rate / picture_rate), 1))
        frames = [
            [resized(x, size, "pad") for x in self._frames(table, key, places.get(key), steps[pictured].tolist())]
            for key, size in zip(self._cameras, self._sizes, strict=True)
        ]
        gripper, hand = default_arm().gripper, layout.hand
        assert gripper
        width = gripper.width * np.clip((state[:, 7] - hand.closed) / (hand.open - hand.closed), 0, 1)
        return Demonstration(
            str(tasks[table["task_index"][0].as_py()]), joints[steps], width[steps], targets[ends],
            layout.gripper.closure(actions[ends, -1]), np.ones(len(steps), dtype=bool),
            {step: list(own) for step, *own in zip(pictured.tolist(), *frames, strict=True)},
        )  # fmt: skip

    def _frames(self, table: Any, key: str, video: tuple[Path, float] | None, rows: list[int]) -> Iterator[np.ndarray]:
        if video is None:
            for cell in table[key].take(rows).to_pylist():
                file = io.BytesIO(cell["bytes"]) if cell["bytes"] else self._file(cell["path"])
                yield np.asarray(Image.open(file, formats=("PNG", "JPEG")).convert("RGB"))
            return
        import imageio_ffmpeg

        path, start = video
        if not path.is_file():
            raise InputError(f"there is no {path}")
        seek = ["-f", "mp4", "-ss", f"{max(start - 0.25 / self.fps, 0):.6f}"]
        only = ["-frames:v", str(rows[-1] + 1), "-fps_mode", "passthrough"]
        reader = imageio_ffmpeg.read_frames(str(path), input_params=seek, output_params=only)
        (width, height), wanted, count = next(reader)["size"], set(rows), 0
        for count, data in enumerate(reader, 1):
            if count - 1 in wanted:
                yield np.frombuffer(data, np.uint8).reshape(height, width, 3)
        if count <= rows[-1]:
            raise InputError(f"{path} ends after {count} of the episode's {len(table)} frames")
