"""However a run ends, its cause is named, finished episodes are on disk, the bag opens and no process is left."""

import json
import signal
from pathlib import Path

import psutil
import pytest
from conftest import SUPPORT
from rosbags.highlevel import AnyReader
from runs import alive, g1, manifest, rows, shift, started, wait_for

HERE = SUPPORT
ENDLESS = g1(shift("action", "gauss", 0.01), duration=0.4, episodes=5000, timeout=4)


def assert_kept(out, status):
    assert len(rows(out)) >= 2
    assert manifest(out)["status"] == json.loads((out / "summary.json").read_text())["status"] == status
    with AnyReader([out / "run.mcap"]) as bag:
        assert sum(c.msgcount for c in bag.connections if c.topic.endswith("sensors/joint_states")) >= 2 * 21
        assert all(bag.deserialize(data, connection.msgtype) for connection, _, data in bag.messages())


@pytest.mark.parametrize(
    ("victim", "blow", "message"),
    [
        ("policy", signal.SIGKILL, "policy died: it was killed by SIGKILL"),
        pytest.param("recorder", signal.SIGKILL, "recorder died", marks=pytest.mark.slow),
        pytest.param("actuator_disruptor", signal.SIGSTOP, "actuator_disruptor has", marks=pytest.mark.slow),
        pytest.param(None, signal.SIGINT, "interrupted", marks=pytest.mark.slow),
    ],
)
def test_a_signal(victim, blow, message, scenario_file, tmp_path):
    out = tmp_path / "out"
    with started("run", scenario_file(**ENDLESS), "--out", out, "--no-composed") as run:
        wait_for(lambda: len(rows(out)) >= 2)
        nodes = run.children(recursive=True)
        segments = {area.path for node in nodes for area in node.memory_maps() if "/fastdds_" in area.path}
        next((node for node in nodes if victim in node.cmdline()), run).send_signal(blow)
        stderr = run.communicate(timeout=60)[1]
    assert run.returncode == (3 if victim else 130)
    assert message in stderr
    assert "Traceback" not in stderr
    assert len(nodes) == 4
    assert not any(map(alive, nodes))
    assert_kept(out, "failed" if victim else "interrupted")
    in_use = {
        area.path for process in psutil.process_iter(["memory_maps"]) for area in process.info["memory_maps"] or ()
    }
    assert not [segment for segment in segments - in_use if "port" not in segment and Path(segment).exists()]


@pytest.mark.parametrize(
    ("policy", "flags", "message"),
    [
        ("GoesNan", ["--composed"], "sample_plugins:GoesNan returned NaN in joint_target at step 6"),
        ("Hangs", ["--no-composed"], "policy has died or hung"),
        ("Hangs", [], "error: policy has "),
        ("Hangs", ["--composed"], "policy has hung"),
    ],
)
@pytest.mark.slow
def test_a_policy_that_goes_wrong(policy, flags, message, robustrl, scenario_file, tmp_path):
    path = scenario_file(**ENDLESS | {"policy": f"sample_plugins:{policy}", "shifts": []})
    result = robustrl("run", path, "--out", "out", *flags, PYTHONPATH=HERE)
    assert (result.returncode, result.stderr.count("error:")) == (3, 1)
    assert message in result.stderr
    assert_kept(tmp_path / "out", "failed")
    assert not [p for p in psutil.process_iter(["cmdline"]) if str(tmp_path) in " ".join(p.info["cmdline"] or ())]


def test_nan_in_process(robustrl, scenario_file, tmp_path):
    path = scenario_file(**ENDLESS | {"policy": "sample_plugins:GoesNan"})
    result = robustrl("run", path, "--out", "out", "--engine", "inprocess", "--batch", 1, PYTHONPATH=HERE)
    assert (result.returncode, len(rows(tmp_path / "out"))) == (3, 2)
    assert "returned NaN" in result.stderr


@pytest.mark.slow
def test_nodes_leave_when_the_command_is_killed(scenario_file, tmp_path):
    with started("run", scenario_file(**ENDLESS), "--out", tmp_path / "out", "--composed") as run:
        wait_for(lambda: rows(tmp_path / "out"))
        (node,) = run.children()
        run.kill()
        wait_for(lambda: not alive(node), timeout=30)
    with AnyReader([tmp_path / "out" / "run.mcap"]) as bag:
        assert bag.message_count > 100
