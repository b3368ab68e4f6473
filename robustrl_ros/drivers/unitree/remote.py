"""What the buttons of Unitree's remote say to the bridge."""

from __future__ import annotations

STOPS = {"select": {"select"}, "L2+B": {"l2", "b"}}  # the second is Unitree's own damping chord
WORDS = {"start": "arm", "a": "start"}
LONGEST_PRESS = 2.0  # s. A button that is down for longer is stuck, or leant on
_ROBOTS_OWN = ("l2", "r2")  # with one of these, a button is meant for the robot, even if it is the dead-man button


def stop_among(buttons: frozenset[str]) -> str:
    """The stop that is down, if any, whatever else is."""
    return next((name for name, chord in STOPS.items() if chord <= buttons), "")


class Presses:
    """A button counts when it is let go, if it was alone all along: the buttons of a chord never go down together."""

    def __init__(self) -> None:
        self._since: float | None = None  # when nothing was last down, so a button that is down at first is no press
        self._seen: set[str] = set()

    def words(self, buttons: frozenset[str], deadman: str | None, now: float) -> list[str]:
        if down := buttons - ({deadman} - {*_ROBOTS_OWN}):
            self._seen |= down
            return []
        brief = self._since is not None and now - self._since < LONGEST_PRESS
        pressed, self._seen, self._since = self._seen, set(), now
        return [word for button, word in WORDS.items() if brief and pressed == {button}]
