"""What a runner does in place of calling a policy, when that is a program of the user's."""

from __future__ import annotations

import contextlib
import itertools
import json
import pkgutil
import sys
import time
from collections.abc import Iterator, Sequence

import numpy as np

from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.core.seeds import Purpose, episode_seed
from robustrl_ros.core.units import SECOND, show
from robustrl_ros.diagnosis.traces import TraceRecorder
from robustrl_ros.drivers import interfaces
from robustrl_ros.drivers.user_node.bench import Bench
from robustrl_ros.drivers.user_node.episode import Episode
from robustrl_ros.drivers.user_node.pacing import SLOWER, FellBehind
from robustrl_ros.engine.loop import Row
from robustrl_ros.engine.node_planning import RATE_TOLERANCE
from robustrl_ros.engine.plan import UNDEFENDED, Condition
from robustrl_ros.engine.rollout import Step
from robustrl_ros.engine.runner import Runner
from robustrl_ros.policies.node import NodeSource, Survey
from robustrl_ros.robots.hardware import DRIVERS, driver_of

ATTEMPTS = 12  # at an episode in which the machine falls behind
SURVEYED = 0.5  # s of an episode, in which a node shows its topics and its rate

_OWN_CLOCK = (
    "the node goes on commanding while the simulator's time stands still, so in lockstep it would run at another speed "
    "than on the robot. Use `clock: realtime`; or let its timer follow /clock with `--ros-args -p use_sim_time:=true`, "
    "and state the timer's rate as `policy_options.rate`"
)

_surveys: dict[str, Survey] = {}


@contextlib.contextmanager
def _started(runner: Runner, condition: Condition, seed: int) -> Iterator[Episode]:
    source, robot = runner.plan.source, runner.plan.robot
    assert isinstance(source, NodeSource) and robot
    driver, keep = DRIVERS[driver_of(robot)], False
    interfaces.provide(*driver.stand_in_packages)
    kind = pkgutil.resolve_name(str(driver.stand_in))
    try:
        with contextlib.closing(Episode(Bench.for_episode(source, kind), kind, runner, condition, seed)) as episode:
            episode.start()
            yield episode
        keep = bool(source.options.reset)
    except FellBehind:
        keep = bool(source.options.reset)
        raise
    finally:
        if not keep:
            Bench.close()


class NodeRollout:
    """As `Rollout`, for one episode. In real time its steps come at the end, so that no reader holds it up."""

    def __init__(self, runner: Runner, condition: Condition, seeds: Sequence[int]) -> None:
        self._runner, self._condition, (self._seed,) = runner, condition, seeds
        self.rows: dict[int, Row] = {}
        self.traces: TraceRecorder | None = None

    def keep_traces(self) -> TraceRecorder:
        """They lack the last frame, and what the node was sent."""
        self.traces = TraceRecorder(self._runner.plan.interface, frozenset())
        return self.traces

    def __iter__(self) -> Iterator[Step]:
        for step in self._attempts():
            if self.traces:
                self.traces.add(step.index, step.episodes, step.sensors.signals)
            yield step

    def _attempts(self) -> Iterator[Step]:
        live = self._runner.plan.scenario.clock == "lockstep"
        for attempt in range(ATTEMPTS):
            try:
                with _started(self._runner, self._condition, self._seed) as episode:
                    steps = [] if live else list(episode.steps())
                    yield from episode.steps() if live else ()
                    row = episode.row() | {"reruns": attempt}
            except FellBehind as error:
                reason = str(error)
                print(f"running an episode again, since {reason}", file=sys.stderr, flush=True)
                time.sleep(attempt**2 / 10)  # a burst of load may pass
                continue
            yield from steps
            self.rows[0] = row
            return
        raise RunError(
            f"this machine fell behind real time in {ATTEMPTS} attempts at one episode; in the last, {reason}. Close "
            "other programs, lower --workers or `policy_options.state_rate`, or, if the node answers each state with "
            "a command, pass --set clock=lockstep"
        )

    def finish(self) -> list[Row]:
        for _ in self:
            pass
        return [self.rows[0]]


def survey(runner: Runner) -> Survey:
    """Start the node once, with no shift or defense. A process does so once for each node and task."""
    plan, source = runner.plan, runner.plan.source
    assert isinstance(source, NodeSource)
    stated = [source.name, source.options.model_dump(mode="json"), plan.scenario.clock, [*plan.interface.observations]]
    if (key := json.dumps(stated)) not in _surveys:
        source.check_entrusted()
        with _started(runner, UNDEFENDED, episode_seed(0, 0, Purpose.CALIBRATION)) as episode:
            episode.pace.untimed()
            list(itertools.islice(episode.steps(), round(SURVEYED / plan.interface.dt) + 1))
            if episode.pace.keeps_other_time():
                raise InputError(_OWN_CLOCK, "clock")
            _surveys[key] = _findings(episode, source)
        Bench.close()  # a worker may need its domain, and its core
    return _surveys[key]


def _findings(episode: Episode, source: NodeSource) -> Survey:
    stand_in, interface, options = episode.stand_in, episode.interface, source.options
    episode.traffic.look()
    if options.reset:
        episode.reset_service()
    read = [outlet for outlet in stand_in.outlets if episode.traffic.read.get(outlet.topic) == ""]
    gaps = np.diff(episode.pace.heard)[-200:]
    rate = SECOND / max(float(np.median(gaps)), 1.0) if len(gaps) else 0.0
    periods = {each.topic: episode.pace.periods[each] for each in read if each.topic != "/clock"}
    rates = {topic: SECOND / period if period else stand_in.usual_rate for topic, period in periods.items()}
    remarks = []
    if options.rate is None:
        remarks.append(f"The node's control step is taken to be {show(interface.dt, 's')} (`policy_options.rate`).")
    if rate and abs(rate * interface.dt - 1) > RATE_TOLERANCE:
        remarks.append(f"The node commands at about {float(f'{rate:.2g}'):g} Hz, and not once a control step.")
    if episode.plan.scenario.clock == "lockstep":
        remarks += [
            f"In lockstep, {topic} comes once a control step, and not at the robot's {own:.0f} Hz."
            for topic, own in sorted(rates.items())
            if own * interface.dt > SLOWER
        ]
        if "/clock" not in episode.traffic.read:
            remarks.append("The node does not read /clock, so it is taken to measure no time.")
    if options.startup is None and stand_in.usual_startup:
        remarks.append(f"The start-up is `{', '.join(stand_in.usual_startup)}` (`policy_options.startup`).")
    remarks += stand_in.steering_assumptions()
    reads = frozenset(name for outlet in read for name in outlet.carries).intersection(interface.observations)
    fastest, unheard = max(rates.values(), default=0.0), tuple(episode.traffic.remarks())
    return Survey(reads, "/tf" in episode.traffic.read, fastest, rate, unheard, tuple(remarks))
