"""`robustrl replay`."""

from typing import Annotated

import typer

from robustrl_ros.cli.options import TrustCode
from robustrl_ros.cli.report import Folder, Plugin, open_results
from robustrl_ros.core.errors import InputError, RunError


def replay(
    folder: Folder,
    row: Annotated[int | None, typer.Option(min=1, help="Counting from 1, below the headings.")] = None,
    condition: Annotated[str | None, typer.Option(help="With --episode, in place of --row.")] = None,
    episode: int | None = None,
    seed: int | None = None,
    training_seed: int | None = None,
    video: Annotated[bool, typer.Option("--video", help="Write replay-ROW.mp4 into the folder.")] = False,
    view: Annotated[bool, typer.Option("--view", help="Watch in MuJoCo's viewer.")] = False,
    plugin: Plugin = None,
    trust_code: TrustCode = False,
) -> None:
    """Run one row of episodes.csv again, and check its hash. Exits 3 if that differs."""
    from robustrl_ros.report.table import console
    from robustrl_ros.results import store
    from robustrl_ros.studies.replay import Replay, find_row

    out, manifest = open_results(folder, plugin, trust_code)
    wanted = {"episode": episode, "seed": seed, "training_seed": training_seed}
    if row and (condition or any(value is not None for value in wanted.values())):
        raise InputError("--row names the episode by itself; leave out the rest")
    if manifest.compared:
        raise InputError(f"the episodes are in {' and '.join(manifest.compared)}")
    row = row or find_row(out, manifest, condition, wanted)
    again, clip, screen = Replay.of(out, manifest, row), out / f"replay-{row}.mp4", console()
    scores, was = again.run(view, clip if video else None), again.row
    judged = {"1": "success", "0": "failure"}.get(was["success"], "it ends")  # as its own format has it
    outcome = f"{judged} after {scores['steps']} steps, return {scores['return']:.4g}"
    screen.print(f"Row {row}, episode {was['episode']} of {was['condition']}: {outcome}", soft_wrap=True)
    if video:
        screen.print(f"Video: {clip}", soft_wrap=True)
    if scores["trajectory_hash"] != was["trajectory_hash"]:
        now = store.versions()
        moved = [
            f"{name} was {then}, is {now.get(name)}"
            for name, then in manifest.versions.items()
            if now.get(name) != then
        ]
        raise RunError(
            f"the hash is {scores['trajectory_hash']}, not {was['trajectory_hash']}; the return was {was['return']}. "
            + (
                "; ".join(moved)
                or "The versions are the same: another processor or attacker, or a policy that keeps state, can do this"
            )
        )
    screen.print(f"The hash matches: {was['trajectory_hash']}")
