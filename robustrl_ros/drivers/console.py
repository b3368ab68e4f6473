"""The operator's side of the bridge: which words may be said now, and what they are told."""

from __future__ import annotations

import math
import time

from robustrl_ros.drivers import diagnosis
from robustrl_ros.drivers.episode import task_manager
from robustrl_ros.drivers.operator import say
from robustrl_ros.drivers.session import Bridge, Session
from robustrl_ros.nodes import wire
from robustrl_ros.nodes.graph import RECORDER
from robustrl_ros.results.episode_file import read_episodes
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.tasks.base import HOIST

IDLE = ("disarmed", "stopped")
AT_REST = (*IDLE, "ready", "standing", "held")
DIAGNOSE_EVERY = 4  # beats
HOISTED_FOR = 60.0  # s for which `hoisted` holds, unless the robot is armed, started or released before


class OperatorConsole:
    def __init__(self, node: Bridge, session: Session) -> None:
        assert node.out
        self.node, self.session, self.port, self.plan = node, session, session.port, node.plan
        self.revision, self.said = 0, ""  # how many episodes and verdicts the recorder has been sent
        self._problems: list[str] | None = None
        self._kind, self._beats, self._hoisted_at = "", 0, -math.inf
        earlier = read_episodes(node.out)
        self._earlier_kind = read_manifest(node.out).robot if earlier else ""

    @property
    def _trials(self) -> dict[str, str] | None:
        """The recorder's, once it has all that it was sent."""
        trials = self.node.reports.get(RECORDER, {})
        return trials if trials.get("revision") == str(self.revision) else None

    def _need_hoist(self) -> list[str]:
        """The words that would drop or topple the robot, while the operator has not said that it hangs."""
        if self.plan.hardware.dry_run or time.monotonic() < self._hoisted_at + HOISTED_FOR:
            return []
        phase = self.session.phase
        limp = {"disarmed": ["release"], "ready": ["finish"], "standing": ["finish"]}.get(phase, [])
        return limp * self.port.needs_hoist + ["start"] * (phase == "ready" and self.plan.kept_up_by == HOIST)

    def diagnose_when_idle(self) -> None:
        """Asking DDS for its graph is too slow for a robot that is armed."""
        self._beats += 1
        if self.session.phase in IDLE and self._beats % DIAGNOSE_EVERY == 0:
            self._diagnose()
            self.prompt()

    def _diagnose(self) -> list[str]:
        found = diagnosis.problems(self.port, self.plan)
        kind = diagnosis.robot_kind(self.port) if self.port.state.silence < diagnosis.QUIET else ""
        if kind and self._earlier_kind not in ("", kind):
            found.append(f"this run's earlier episodes were {self._earlier_kind}, and this robot is {kind}")
        elif kind and kind != self._kind:
            self._kind = kind
            self.node.announce(wire.status("robot", {"robot": kind}))
        self._problems = found or list(filter(None, [self.node.lapse()]))
        return self._problems

    def words(self) -> list[str]:
        """Those that make sense now. `stop` always does."""
        phase, trials, port = self.session.phase, self._trials, self.port
        if trials is None or phase not in AT_REST or self.node.asked:
            return []
        outcome, moves = trials["outcome"], not self.plan.hardware.dry_run
        more = bool(trials["next_condition"]) and outcome != "unmarked" and not trials["cannot_record"]
        offered = {
            "arm": phase in IDLE,
            **{word: moves and phase in phases for word, (_, phases) in port.procedures.items()},
            "home": phase == "held",
            "start": phase in ("ready", "standing") and more,
            "success": outcome in ("success", "failure", "unmarked"),
            "failure": outcome in ("success", "failure", "unmarked"),
            "void": bool(outcome),
            "hoisted": bool(self._need_hoist()),
            "finish": outcome != "unmarked",
        }
        return [word for word, on in offered.items() if on and word not in self._need_hoist()]

    def obey(self, word: str) -> str:
        """Returns why not, if it refuses."""
        session, trials, port = self.session, self._trials, self.port
        if word == "stop":
            session.stop("the operator said stop")
        elif word in self._need_hoist():
            harm = "topples" if word == "start" else "drops"
            return f"that {harm} the robot, unless it hangs. Hoist it{self._order('hoist up')}, then say `hoisted`"
        elif word == "hoisted" and self.port.balances and session.phase in AT_REST:
            self._hoisted_at = time.monotonic()
            self.said = ""  # it is answered even if it changes nothing
            self.prompt()
        elif word not in self.words() or trials is None:
            stopped = word == "success" and trials is not None and trials["outcome"] == "stopped"
            return "a stop counts as a failure, though it can be voided" if stopped else f"not now. {self.said}".strip()
        elif word == "arm":
            if found := self._diagnose():
                return "; ".join(found)
            self._earlier_kind = self._kind
            session.arm()
        elif word in port.procedures:
            session.busy_with(port.procedures[word][0], getattr(port, word)())
        elif word == "home":
            session.home()
        elif word == "start" and session.balances and session.phase == "ready":
            session.start()
        elif word == "start":
            conditions = {each.name: each for each in (*self.plan.conditions, *self.plan.rungs)}
            session.start(conditions[trials["next_condition"]], int(trials["next_episode"]))
        elif word == "finish":
            self.node.finish()
            session.stop("the operator finished the run")
        else:
            self.revision, self.said = self.revision + 1, ""  # a mark that changes nothing is answered too
            self.node.announce(wire.status("verdict", {"verdict": word}))
        if word in ("arm", "release") or (word == "start" and session.balances):
            self._hoisted_at = -math.inf
        return ""

    def prompt(self) -> None:
        phase, trials = self.session.phase, self._trials
        if self._problems is None or self.node.asked or (trials is None and phase in AT_REST):
            return
        parts = [self._situation()]
        if trials and phase in AT_REST:
            upcoming = f"{trials['next_condition']} {trials['next_episode']}" if trials["next_condition"] else "none"
            parts += [f"Last: {trials['last']}, {trials['outcome']}."] * bool(trials["last"])
            if trials["next_condition"] and "instruction" in self.plan.interface.observations:
                words = task_manager(self.plan, int(trials["next_episode"])).given["instruction"]
                upcoming += f", {str(words[0])!r}"
            parts += [f"Next: {upcoming}.", f"Say {', '.join(self.words() + ['stop'] * self.session.armed)}."]
            if trials["cannot_record"]:
                parts += [f"\n  cannot start: {trials['cannot_record']}. Finish, make room, and go on with --resume"]
            parts += [f"\n  cannot arm: {problem}" for problem in self._problems if phase in IDLE]
        text = f"[{phase}] {' '.join(parts)}"
        if _gist(text) != _gist(self.said):
            self.said = text
            say(text)
            self.node.announce()

    def _order(self, order: str) -> str:
        """How to do to a stand-in what one does by hand to a robot."""
        return f" (`{order}`, in the stand-in's terminal)" * (self._kind == "emulated" and not self.port.simulated)

    def _situation(self) -> str:
        session, trials, port = self.session, self.node.reports[RECORDER], self.port
        dry = "This is a dry run, which commands nothing. " * self.plan.hardware.dry_run
        robot = f"The robot is {self._kind.upper()}." if self._kind else "No robot is heard."
        hangs, button = self.plan.kept_up_by == HOIST, port.deadman
        if port.needs_hoist or hangs:
            robot += " Hang it from its hoist before you arm it."
        elif port.balances:
            robot += " Lay it on level ground. It gets up when you arm it."
        hold = f" Hold {button.upper()} from then on{self._order(f'hold {button}')}." if button else ""
        ready = f"Lower it onto its feet{self._order('hoist auto')}" if port.needs_hoist else "It stands"
        ready = f"{ready}; `start` hands it to the {self.plan.kept_up_by}." if port.balances else "Set the scene."
        if hangs:
            ready = f"Its limbs must swing clear of everything{self._order('hoist up')}."
            ready += " Then say `hoisted`." * bool(trials["next_condition"] and "start" in self._need_hoist())
        hoist = f" To end, hoist it{self._order('hoist up')}, and say `hoisted`, then `finish`." * bool(
            self._need_hoist()
        )
        stop = "drops it" if port.needs_hoist else "lays it down"
        return dry + {
            "disarmed": robot + hold,
            "homing": "It is moving to the policy's default pose.",
            "ready": ready,
            "slowing": f"The {self.plan.kept_up_by} is bringing it to a stand, without shifts.",
            "standing": f"The {self.plan.kept_up_by} keeps it standing, and `stop` {stop}.{hoist}",
            "episode": f"Running {trials['next_condition']} {trials['next_episode']}.",
            "held": "It holds its pose. `home` opens any hand, and moves it back.",
            "stopped": f"Safe stop ({port.stop_name}): {session.reason}.",
        }.get(session.phase, "")


def _gist(text: str) -> str:
    """A figure that changes is no news, in a reason not to arm."""
    said, _, problems = text.partition("\n")
    return said + "".join(letter for letter in problems if letter.isalpha())
