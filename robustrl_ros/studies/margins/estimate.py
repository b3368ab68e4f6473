"""`--quick`: where failures begin on a grid of severities, from too few episodes to show anything."""

from __future__ import annotations

from robustrl_ros.studies.margins.bracket import Asking

PLACES = 5  # in each of the coarse scan's two waves
REPEATS, MAX_STEPS_BACK = 3, 3  # more episodes at the last place that succeeded; and how often that place may give way


class FirstEstimate:
    """No episode failed up to the place `holds`, and one did at `fails`. It asks for episodes as a `Bracket` does."""

    def __init__(self, places: int) -> None:
        self._last, self._failed = places - 1, dict[int, bool]()

    @property
    def fails(self) -> int | None:
        return min((place for place, failed in self._failed.items() if failed), default=None)

    @property
    def holds(self) -> int | None:
        return max((place for place in self._failed if self.fails is None or place < self.fails), default=None)

    def find(self) -> Asking[None]:
        coarse = sorted({round(self._last * step / (2 * PLACES)) for step in range(1, 2 * PLACES + 1)})
        for wave in (coarse[:PLACES], coarse[PLACES:]):
            if self.fails is None:
                yield from self._run(dict.fromkeys(wave, 1))
        for _ in range(MAX_STEPS_BACK):
            first = 0 if self.holds is None else self.holds + 1
            yield from self._run(dict.fromkeys(range(first, self.fails or first), 1))
            if (place := self.holds) is None:
                return
            yield from self._run({place: REPEATS})
            if self.holds == place:
                return

    def _run(self, counts: dict[int, int]) -> Asking[None]:
        if counts:
            successes = yield counts
            self._failed |= {place: successes[place] < count for place, count in counts.items()}
