"""Policies for CartPole, whose episodes cost little."""

import os
import signal
from pathlib import Path

import numpy as np

from robustrl_ros import Policy


class Steady(Policy):
    weights = (0.05, 0.3, 3.0, 1.0)

    def act(self, signals, state):
        return (signals["observation"] @ np.array(self.weights) > 0).astype(int)


class Shaky(Steady):
    """Blind to the pole's speed, so it soon drops it."""

    weights = (0.0, 0.0, 3.0, 0.0)


class Other(Steady):
    weights = (0.02, 0.2, 3.0, 0.8)


class Mortal(Steady):
    """Dies by SIGKILL, with its process or that one's parent, at the batch that the file `doom` counts down to."""

    def act(self, signals, state):
        if not signals["time"].any() and (doom := Path("doom")).exists():
            with doom.open("a") as file:
                file.write(".")
            whom, left = doom.read_text().split()
            if len(left) >= 8:
                doom.unlink(missing_ok=True)
                os.kill(os.getppid() if whom == "parent" else os.getpid(), signal.SIGKILL)
        return super().act(signals, state)
