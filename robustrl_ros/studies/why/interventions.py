"""A failed episode again, with its suspected cause lifted, and with each of its shifts left out."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from robustrl_ros.core.errors import InputError
from robustrl_ros.diagnosis.diagnoser import failed
from robustrl_ros.diagnosis.evidence import Evidence, listed
from robustrl_ros.engine.lifting import sparing
from robustrl_ros.engine.loop import Row
from robustrl_ros.engine.plan import Condition
from robustrl_ros.engine.runner import Runner
from robustrl_ros.metrics.record import Json
from robustrl_ros.results.explanation import Intervention
from robustrl_ros.studies.execution.cases import Case
from robustrl_ros.studies.policy_under_test import PolicyUnderTest

STRONGER, STIFFER, LONGER = 3, 2, 2  # times a motor's limit; times its limit and gains; times an episode's length
MOST_NAMED = 16  # joints

_Lift = Callable[[Sequence[str], str], Intervention | None]


def _dynamics(mode: str, param: str, severity: float, **keys: object) -> Json:
    return {"channel": "dynamics", "mode": mode, "param": param, "severity": severity, **keys}


class Interventions:
    def __init__(self, case: Case, seed: int) -> None:
        self.case, self.seed, self.runner = case, seed, case.runner()
        self.plan = self.runner.plan
        self.joints = list(self.plan.robot.joints) if self.plan.robot else []

    def _outcome(self, change: str, kind: str, row: Row) -> Intervention:
        return Intervention(
            change=change, kind=kind, succeeds=not failed(row), lasted=row["steps"] * self.plan.interface.dt
        )

    def _under(self, runner: Runner, labels: frozenset[str] | None = None) -> Row:
        return runner.episodes(runner.plan.shifted if labels is None else Condition("shifted", labels), [self.seed])[0]

    def _plus(self, change: str, kind: str, *shifts: Json) -> Iterator[Intervention]:
        try:
            runner = self.case.plus(*shifts).runner()
        except InputError:  # this plant has no such parameter
            return
        yield self._outcome(change, kind, self._under(runner))

    def of_the_parts(self) -> tuple[list[Intervention], list[str]]:
        """And the labels of the shifts without which it succeeds."""
        every, found, needed = self.plan.shifted.shifts, [], []
        for label in (slot.label for slot in self.plan.shifts if len(every) > 1):
            found.append(
                without := self._outcome(f"all but {label}", "part", self._under(self.runner, every - {label}))
            )
            needed += [label] * without.succeeds
            found.append(self._outcome(f"only {label}", "part", self._under(self.runner, frozenset([label]))))
        return found, needed

    def of_the_cause(self, evidence: Evidence, by_suspicion: Sequence[str]) -> Iterator[Intervention]:
        """`by_suspicion` has every joint."""
        edges = {slot.stage.edge for slot in self.plan.shifts}
        if evidence.cause in ("saturated", "sagged"):
            lift = self._stronger if evidence.cause == "saturated" else self._stiffer
            yield from self._fewest(by_suspicion, len(evidence.joints), lift)
        elif evidence.cause in ("slipped", "dropped"):
            yield from self._plus("every surface's friction at 1.5", "cause", _dynamics("set", "friction", 1.5))
        elif evidence.cause == "too_late":
            yield from self._longer()
        elif evidence.cause in ("pushed", "tripped"):
            kept = [
                slot for slot in self.plan.shifts if not self._is_of(evidence.cause, slot.stage.spec.mode, slot.stage)
            ]
            if len(kept) < len(self.plan.shifts):
                row = self._under(self.runner, frozenset(slot.label for slot in kept))
                yield self._outcome("no push" if evidence.cause == "pushed" else "flat ground", "cause", row)
        elif evidence.signal:
            row = sparing(self.runner, self.plan.shifted, self.seed, (), [evidence.signal]).finish()[0]
            yield self._outcome(f"{evidence.signal} true and on time", "cause", row)
        elif edges & {"observation", "action"}:
            saved = False
            for each in self._fewest(by_suspicion, len(evidence.joints), self._spared):
                saved |= each.succeeds
                yield each
            yield from () if saved or "observation" not in edges else self._each_signal()

    @staticmethod
    def _is_of(cause: str, mode: str, stage: object) -> bool:
        return mode.lower() == "push" if cause == "pushed" else mode.lower() == "rough" or hasattr(stage, "must_cross")

    def _fewest(self, joints: Sequence[str], named: int, lift: _Lift) -> Iterator[Intervention]:
        """Joints are added until it succeeds, and then taken away while it still does. A control follows."""
        counts = sorted(
            {min(count, len(joints)) for count in (max(named, 1), 2 * named + 2, 4 * named + 4, len(joints))}
        )
        for count in filter(None, counts):
            if (found := lift(lifted := list(joints[:count]), "cause")) and found.succeeds:
                break
            yield from [found] if found and count in (counts[0], counts[-1]) else []
        else:
            return
        for joint in reversed(joints[:count]):
            fewer = [each for each in lifted if each != joint]
            if fewer and (without := lift(fewer, "cause")) and without.succeeds:
                found, lifted = without, fewer
        yield found.model_copy(update={"joints": lifted})
        others = [joint for joint in joints if joint not in lifted][-len(lifted) :]
        yield from filter(None, [lift(others, "control") if others else None])

    def _named(self, joints: Sequence[str]) -> str:
        return "every joint" if len(joints) == len(self.joints) else listed(joints, MOST_NAMED)

    def _stronger(self, joints: Sequence[str], kind: str) -> Intervention | None:
        """`gear` scales a motor's gains too, so they are scaled back."""
        shifts = [_dynamics("set", "gear", STRONGER, joints=list(joints))]
        shifts += [_dynamics("scale", gain, 1 / STRONGER, joints=list(joints)) for gain in ("kp", "kd")]
        change = f"sound motors of {STRONGER} times the limit at {self._named(joints)}"
        return next(self._plus(change, kind, *shifts), None)

    def _stiffer(self, joints: Sequence[str], kind: str) -> Intervention | None:
        """Under a weight, a joint gives way by its gain before its motor reaches any limit."""
        change = f"motors {STIFFER} times as strong and as stiff at {self._named(joints)}"
        return next(self._plus(change, kind, _dynamics("set", "gear", STIFFER, joints=list(joints))), None)

    def _spared(self, joints: Sequence[str], kind: str) -> Intervention:
        row = sparing(self.runner, self.plan.shifted, self.seed, joints, ()).finish()[0]
        return self._outcome(f"no delay or noise at {self._named(joints)}", kind, row)

    def _each_signal(self) -> Iterator[Intervention]:
        for name in sorted(self.plan.reads.intersection(self.plan.interface.sensed)):
            row = sparing(self.runner, self.plan.shifted, self.seed, (), [name]).finish()[0]
            yield self._outcome(f"{name} true and on time", "cause", row)

    def _longer(self) -> Iterator[Intervention]:
        stated, duration = self.case.subject.scenario, LONGER * self.plan.interface.steps * self.plan.interface.dt
        subject = PolicyUnderTest.load(stated | {"task_options": stated["task_options"] | {"duration": duration}})
        yield self._outcome(
            f"{duration:.3g} s to finish", "cause", self._under(subject.under(self.case.shifts, self.case.defenses))
        )
