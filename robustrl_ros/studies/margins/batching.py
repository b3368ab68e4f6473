"""Which directions may share a batch, and how large it is. Both depend on the scenario alone."""

from __future__ import annotations

from collections.abc import Sequence

from robustrl_ros.core.errors import InputError
from robustrl_ros.engine.runner import Runner
from robustrl_ros.studies.execution.cases import Case, kind_of
from robustrl_ros.studies.margins.axes import Direction, shifted

SMALL_BATCH, BATCH, THREADED_BATCH = 8, 16, 64
MODELS_BYTES = 500_000_000  # of a batch, in which each episode has a copy of the model
_CHEAP_AT_NEUTRAL = ("observation", "action", "latency", "dynamics")


def batch_size(runner: Runner) -> int:
    """Large where threads step the physics. Elsewhere only more batches can use more cores."""
    if runner.plan.node or runner.plan.source.cameras is not None:
        return SMALL_BATCH
    runner.loop(runner.plan.shifted, [0])
    simulation = runner.plant.mujoco()
    fitting = MODELS_BYTES // simulation[0].nbuffer if simulation else BATCH
    return max(min(THREADED_BATCH if runner.plant.threaded else BATCH, fitting), SMALL_BATCH)


def mixes_severities(runner: Runner) -> bool:
    """Of its last shift. Ours are tested to follow a severity for each episode; a plug-in's may not."""
    return not runner.plan.node and type(runner.plan.shifts[-1].stage).__module__.startswith("robustrl_ros.")


def sharing_batches(base: Case, directions: Sequence[Direction]) -> list[list[Direction]]:
    """The directions in groups. An attack, a terrain, and a shift that the scenario has too each stay apart."""
    by_kind: dict[str, list[Direction]] = {}
    for each in directions:
        by_kind.setdefault(kind_of(each.severity_axis.shift), []).append(each)
    parameters = base.runner().plant.parameters.keys()
    shared: list[list[Direction]] = []
    apart: list[list[Direction]] = []
    for sides in by_kind.values():
        runner = shifted(base, [(sides[0], sides[0].end)]).runner()
        spec = runner.plan.shifts[-1].stage.spec
        cheap = spec.channel in _CHEAP_AT_NEUTRAL and spec.mode != "adversarial"
        same_plant = runner.plant.parameters.keys() == parameters
        if sides[0].replaces or not (cheap and same_plant and mixes_severities(runner)):
            apart.append(sides)
        elif group := next((group for group in shared if _fits(base, group, sides[0])), None):
            group += sides
        else:
            shared.append(sides)
    return shared + apart


def _fits(base: Case, group: Sequence[Direction], new: Direction) -> bool:
    """A label keys a shift's random numbers and its column, so two shifts of one label cannot share a batch."""
    if any(new.severity_axis.labels & each.severity_axis.labels for each in group):
        return False
    kinds = {kind_of(each.severity_axis.shift): each for each in (*group, new)}
    try:
        shifted(base, [(each, each.end) for each in kinds.values()]).runner()
    except InputError:  # they exclude each other
        return False
    return True
