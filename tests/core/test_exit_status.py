"""Status 0 and 1 are verdicts: a crash, or a user's `sys.exit`, must give neither."""

import importlib
import os
import subprocess
import sys

import pytest
from conftest import ROBUSTRL, ROOT
from runs import gym

from robustrl_ros.cli.main import _FUNCTIONS, COMMANDS

BROKEN = "raise TypeError('broken on purpose')\n"
CODE = {
    "at import": "import sys\nsys.exit({status})\n",
    "in a step": "import sys\ndef act(observation): sys.exit({status})\n",
    "when built": "import sys, robustrl_ros as r\nclass act(r.Policy):\n    def __init__(self): sys.exit({status})\n",
}


@pytest.mark.parametrize(
    ("when", "status", "engine"),
    [
        ("at import", 0, "inprocess"),
        ("in a step", 1, "inprocess"),
        ("when built", 0, "inprocess"),
        ("in a step", 0, "ros"),
    ],
)
def test_a_users_exit_is_a_failed_run(when, status, engine, robustrl, scenario_file, tmp_path):
    (tmp_path / "mine.py").write_text(CODE[when].format(status=status))
    path = scenario_file(**gym("CartPole-v1", "mine:act", episodes=1))
    result = robustrl("run", path, "--trust-code", "--engine", engine, *["--composed"] * (engine == "ros"))
    assert (result.returncode, f"called sys.exit({status})" in result.stderr) == (3, True), result.stderr


@pytest.mark.parametrize(("program", "arguments"), [("robustrl", ["list"]), ("policy", [])])
def test_a_library_that_fails_at_import_is_a_failed_run(program, arguments, tmp_path):
    (tmp_path / "pydantic.py").write_text(BROKEN)
    result = subprocess.run(
        [sys.executable, ROOT / "scripts" / program, *arguments], env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True, text=True,
    )  # fmt: skip
    assert (result.returncode, "broken on purpose" in result.stderr) == (3, True), result.stderr


@pytest.mark.parametrize("error", ["KeyError", "EOFError", "BrokenPipeError(32, 'closed')"])
def test_an_exception_that_nothing_expects_is_a_failed_run(error, robustrl, scenario_file, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from robustrl_ros import Shift, register_shift\n"
        f"@register_shift('bad', 'action')\nclass Bad(Shift):\n    def prepare(self, setup): raise {error}\n"
    )
    shifts = [{"channel": "action", "mode": "bad", "severity": 1}]
    path = scenario_file(**gym("CartPole-v1", "mine:Bad", *shifts, plugins=["mine"]))
    assert robustrl("run", path, "--trust-code").returncode == 3


@pytest.mark.parametrize(("name", "line"), [pair for lines in COMMANDS.values() for pair in lines.items()])
def test_the_overview_describes_a_command_as_its_own_help_does(name, line):
    function = getattr(importlib.import_module(f"robustrl_ros.cli.{name}"), _FUNCTIONS.get(name, name))
    assert " ".join(function.__doc__.split()).startswith(line)


def test_help_and_a_wrong_option_keep_their_status():
    for option, status in (("--help", 0), ("--nonsense", 2)):
        assert subprocess.run([ROBUSTRL, "eval", option], capture_output=True).returncode == status
