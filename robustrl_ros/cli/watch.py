"""`robustrl watch`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robustrl_ros.cli.league import On
from robustrl_ros.cli.margins import Axes, Confidence, Metric, Steps, Target
from robustrl_ros.cli.options import Overrides, TrustCode
from robustrl_ros.cli.study_running import Out, close, close_one_of_several, finished, flags, stop_on_signals
from robustrl_ros.core.errors import INTERRUPTED

if TYPE_CHECKING:
    from robustrl_ros.studies.study import Study


def watch(
    folder: Annotated[Path, typer.Argument(help="Where the trainer saves its checkpoints. It need not be there yet.")],
    on: On = None,
    axis: Axes = None,
    quick: Annotated[bool, typer.Option("--quick", help="Only first estimates, but for the best.")] = False,
    idle: Annotated[str, typer.Option(help="Training has ended when nothing is saved for this long.")] = "30 min",
    target: Target = None,
    confidence: Confidence = None,
    steps: Steps = None,
    metric: Metric = None,
    overrides: Overrides = None,
    out: Out = None,
    workers: Annotated[int, typer.Option(min=1, max=4096, help="Processes. The trainer has the other cores.")] = 1,
    trust_code: TrustCode = False,
) -> None:
    """Test each checkpoint while a trainer runs, and name the most robust."""
    import shlex

    from robustrl_ros.report.table import console
    from robustrl_ros.results.folder import claim_or_resume
    from robustrl_ros.training.watching.watch import Watch, WatchSettings

    log, margins = console(stderr=True), {"target": target, "confidence": confidence, "steps": steps, "metric": metric}
    stated = {"on": on, "axes": axis, "quick": quick, "idle": idle, "overrides": overrides}

    def measure(study: "Study", into: Path) -> None:
        with finished(study, into, False, workers, None, lambda *_: watching.collect()):
            close_one_of_several(study, into)

    with flags("idle", *margins):
        settings = WatchSettings.build({key: x for key, x in (stated | margins).items() if x is not None})
        watching = Watch(folder.expanduser(), settings, trust_code, measure, lambda x: log.print(x, soft_wrap=True))
        stop_on_signals()
        with claim_or_resume(out, watching.manifest, overwrite=False) as held:
            again = f"the same command with --out {shlex.quote(str(held.path))}"
            log.print(f"Watching {folder}. If this is cut short, {again} resumes it.", soft_wrap=True)
            try:
                watching.run(held.path)
            except KeyboardInterrupt:
                log.print(f"interrupted; {again} goes on, and with --idle 0 it names the best now", soft_wrap=True)
                raise typer.Exit(INTERRUPTED) from None
            raise typer.Exit(close(held.path))
