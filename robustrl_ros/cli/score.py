"""`robustrl score`."""

from pathlib import Path
from typing import Annotated

import typer

from robustrl_ros.cli.calibrate import Bag, warn
from robustrl_ros.cli.options import Overwrite, TrustCode
from robustrl_ros.cli.study_running import trust
from robustrl_ros.core.errors import DONE, UNMET, InputError


def score(
    bag: Bag,
    scenario: Annotated[str | None, typer.Option(help="The one that was run, for a bag without its folder.")] = None,
    out: Annotated[Path | None, typer.Option(help="The results folder: a new one under results/.")] = None,
    overwrite: Overwrite = False,
    trust_code: TrustCode = False,
) -> None:
    """Compute a run's metrics again, from its bag."""
    from robustrl_ros.bags import rescoring
    from robustrl_ros.bags.reading import BagReader
    from robustrl_ros.engine.scenario import find_scenario
    from robustrl_ros.report.publishing import print_results
    from robustrl_ros.results import store
    from robustrl_ros.results.episode_file import EpisodeWriter, columns
    from robustrl_ros.results.folder import claim, files_of
    from robustrl_ros.runs.closing import conclude

    reader = BagReader(bag)
    if out and out.expanduser().resolve() == reader.folder.resolve():
        raise InputError("--out is the bag's own folder; choose another")
    trust(trust_code, find_scenario(scenario).parent if scenario else Path.cwd(), [])
    plan, manifest = rescoring.plan_and_manifest(reader, scenario)
    rows = [*rescoring.scored(reader, plan, manifest.metrics)]
    rows, agreeing = rescoring.with_the_record(rows, reader.folder, manifest.format, reader.warnings)
    warn(reader.warnings)
    if not rows:
        raise InputError(f"{bag} holds no whole episode of a robustrl run")
    planned = manifest.conditions  # on hardware there are also the episodes that lead up to a shift
    whole = sum(row["condition"] in planned for row in rows) >= len(planned) * len(manifest.seeds)
    names = columns(manifest)
    manifest.notes += [f"Scored again from {reader.path.resolve().name}.", *reader.warnings]
    with claim(out, "scored", overwrite, files_of("score")) as folder:
        manifest.write(folder.path)
        writer = EpisodeWriter(folder.path, names)
        for row in rows:
            writer.add({name: row.get(name) for name in names})
        status = conclude(folder.path, "done" if whole else "interrupted", "")
    print_results(folder.path)
    print(f"{len(rows)} episodes scored" + f"; {agreeing} agree with {store.EPISODES}" * bool(agreeing))
    raise typer.Exit(status if whole else UNMET if manifest.require else DONE)
