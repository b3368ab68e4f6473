"""Compares episodes with recorded ones. The last bit of a sum depends on the CPU and the libraries, and so a hash."""

import json
import platform
import re
from importlib.metadata import version
from pathlib import Path

import pytest

RECORDING_MACHINE = Path(__file__).with_name("machine.json")
LIBRARIES = ("mujoco", "numpy", "scipy", "onnxruntime", "torch", "gymnasium")


def machine():
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text().split("\n\n")[0], re.MULTILINE))
    return {
        "cpu": [platform.machine(), *(cpu.get(key) for key in ("model name", "cpu family", "model"))],
        "instructions": " ".join(sorted(re.findall(r"\b(?:avx|fma|amx)\w*", cpu.get("flags", "")))),
        "libc": " ".join(platform.libc_ver()),
        "versions": {name: version(name) for name in LIBRARIES},
    }


def value(cell, exact=True):
    try:
        return float(cell) if exact else pytest.approx(float(cell), rel=0.05, abs=0.002)
    except ValueError:
        return cell


def assert_as_recorded(rows, recorded, chaotic=False):
    """Exactly on a machine like the recording one. New columns are allowed.

    Elsewhere the figures must agree to 5 %, and of a `chaotic` scenario's shifted episodes only the doses.
    """
    exact = machine() == json.loads(RECORDING_MACHINE.read_text())
    assert len(rows) == len(recorded), f"there are {len(rows)} episodes, and were {len(recorded)}"
    for number, (row, old) in enumerate(zip(rows, recorded, strict=True), 1):
        names = [name for name in old if exact or name != "trajectory_hash"]
        if chaotic and not exact and old["condition"] == "shifted":
            names = [name for name in names if name.startswith(("condition", "episode", "dose_"))]
        changed = [name for name in names if name not in row or value(row[name]) != value(old[name], exact)]
        assert not changed, "\n".join(f"row {number}: {name} was {old[name]}, is {row.get(name)}" for name in changed)
