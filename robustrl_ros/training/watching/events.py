"""The checkpoints' margins, as TensorBoard's scalars."""

from __future__ import annotations

import io
import time
from collections.abc import Sequence
from pathlib import Path

from robustrl_ros.core.files import write_file
from robustrl_ros.results.store import TENSORBOARD
from robustrl_ros.results.summary import Standing


def write_events(out: Path, checkpoints: Sequence[Standing], quick: bool) -> None:
    """TensorBoard wants rising steps, and the newest is tested first. So a new file has all, and replaces the last."""
    from tensorboard.compat.proto.event_pb2 import Event, SessionLog
    from tensorboard.summary.writer.record_writer import RecordWriter

    now, (holds, fails) = time.time(), ("no_failure_to", "first_failure") if quick else ("holds", "fails")
    events = [Event(wall_time=now, file_version="brain.Event:2"), Event(session_log=SessionLog(status="START"))]
    for each in sorted(checkpoints, key=lambda each: each.step or 0):
        figures: dict[str, float | None] = {f"score/{holds}": each.low, f"score/{fails}": each.high}
        for axis, own in each.margins.items():
            figures |= {
                f"{holds}/{axis}": own.neutral if own.holds is None else own.holds,
                f"{fails}/{axis}": own.fails,
            }
        values = [{"tag": tag, "simple_value": value} for tag, value in figures.items() if value is not None]
        events.append(Event(wall_time=now, step=each.step, summary={"value": values}))
    writer, earlier = RecordWriter(content := io.BytesIO()), list(out.glob(TENSORBOARD))
    for event in events:
        writer.write(event.SerializeToString())
    write_file(out / TENSORBOARD.replace("*", f"{now:.6f}"), content.getvalue())
    for file in earlier:
        file.unlink()
