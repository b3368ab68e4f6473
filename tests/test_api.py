"""What a user's type checker sees of the package, and what the source may name."""

import ast
import re
import subprocess
import sys

import mujoco
import pytest
from conftest import ROOT

import robustrl_ros
from robustrl_ros.robots.robot_file import bundled_robots

# Each line that ends in a mark is a mistake, and no other is.
SCRIPT = """
import numpy as np
import robustrl_ros as rr
from robustrl_ros import Attack, Ball, Context, Frame, Shift, SignalShift, Signals, State, Target, Task, Victim
from robustrl_ros import Shfit  # wrong

spec = rr.ShiftSpec(channel="latency", mode="fixed", severity="30 ms", schedule="drift", joints=["knee"])
env = rr.make_shifted_env("Hopper-v5", [spec], seed=0)
rr.ShiftSpec(channel="latency", severity=1)  # wrong
rr.make_shifted_env("Hopper-v5", seed="0")  # wrong
env.stpe(0)  # wrong
rr.evaluate_attack  # wrong


@rr.register_shift("gain", "observation")
class Gain(SignalShift):
    def perturb(self, x: np.ndarray, target: Target, context: Context) -> np.ndarray:
        context.random().gauss(3)  # wrong
        return x * (1 + context.severity)


class Lose(Shift):
    def apply(self, frame: Frame, context: Context) -> Frame | None:
        frame.signal  # wrong
        context.strength  # wrong
        return frame.without(context.random().uniform() < 0.5)


class Push(Attack):
    def perturb(self, victim: Victim, ball: Ball, context: Context) -> str:  # wrong
        victim.gradeint  # wrong
        return ""


class Stand(Task):
    def score(self, signals: Signals, state: State) -> dict[str, np.ndarray]:
        self.robot.jonts  # wrong
        return {"success": ~signals["terminated"]}

    def reward(self) -> float:  # wrong
        return 1.0
"""


def test_a_script_that_misuses_the_api_fails_mypy_on_those_lines_alone(tmp_path):
    pytest.importorskip("mypy", reason="needs mypy, from the dev extra")
    (tmp_path / "script.py").write_text(SCRIPT)
    every_name = "".join(f"reveal_type(robustrl_ros.{name})\n" for name in robustrl_ros.__all__)
    (tmp_path / "names.py").write_text(f"import robustrl_ros\n{every_name}")
    files = [tmp_path / "script.py", tmp_path / "names.py"]
    done = subprocess.run([sys.executable, "-m", "mypy", *files], cwd=ROOT, capture_output=True, text=True)
    wrong = {number for number, line in enumerate(SCRIPT.split("\n"), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"script.py:(\d+): error", done.stdout))) == wrong, done.stdout
    revealed = re.findall(r'Revealed type is "(.*)"', done.stdout)
    assert len(revealed) == len(robustrl_ros.__all__) and "Any" not in revealed


def test_only_a_makers_folder_or_a_trainers_importer_names_a_robot_or_its_parts():
    names = {"unitree", "fr3", "panda", "pelvis"}
    for robot in bundled_robots():
        model = mujoco.MjModel.from_xml_path(str(robot.model))
        names |= {robot.name, *robot.joints, *(model.body(body).name for body in range(1, model.nbody))}
    names -= {"base"}  # the Go2's first body, and the field's word for any robot's
    word = re.compile(rf"(?<![a-z0-9])({'|'.join(names)})(?![a-z0-9])", re.IGNORECASE)
    found = [
        f"{path.relative_to(ROOT)}: {name}"
        for path in (ROOT / "robustrl_ros").rglob("*.py")
        if {"unitree", "franka", "exports"}.isdisjoint(path.relative_to(ROOT).parts)
        for name in word.findall(ast.unparse(ast.parse(path.read_text())))
    ]
    assert found == []
