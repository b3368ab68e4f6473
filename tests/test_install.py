"""The package as users install it: with colcon, from a wheel, and from a git URL."""

import importlib.util
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT
from emulation import Emulator
from hardware import Operated
from runs import alive, episodes, g1, manifest, rows, shift, started, wait_for

SCENARIO = g1(shift("latency", "fixed", "30 ms", "action_delay"), duration=0.5, episodes=1)
BIN = Path(sys.executable).parent
needs_launch = pytest.mark.skipif(not importlib.util.find_spec("launch_ros"), reason="needs launch_ros and ros2 launch")


def sh(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_of_the_project(folder):
    names = sh("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines()
    for name in (name for name in names if (ROOT / name).is_file()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    return folder


def assert_ran(out):
    assert manifest(out)["status"] == "done"
    assert rows(out)[1]["trajectory_hash"] == episodes(SCENARIO)[0]["trajectory_hash"]


@pytest.fixture(scope="module")
def sourced(tmp_path_factory):
    """A prefix that runs its arguments in a shell which has sourced a colcon workspace."""
    workspace = tmp_path_factory.mktemp("workspace")
    copy_of_the_project(workspace / "src" / "robustrl_ros")
    sh(BIN / "colcon", "build", cwd=workspace)
    shutil.rmtree(workspace / "src")
    script = f'source "{workspace}/install/setup.bash" && PATH="$PATH:{BIN}" && exec "$@"'
    return ["bash", "-c", script, "bash"], workspace / "install" / "robustrl_ros"


def test_colcon_installs_it(sourced, scenario_file, tmp_path):
    shell, prefix = sourced
    assert (prefix / "share/ament_index/resource_index/packages/robustrl_ros").is_file()
    assert (prefix / "share/robustrl_ros/launch/scenario.launch.py").is_file()
    assert os.access(prefix / "lib/robustrl_ros/sensor_disruptor", os.X_OK)
    where = "from robustrl_ros.core.resources import resource; print(resource())"
    assert sh(*shell, sys.executable, "-c", where, cwd=tmp_path).strip() == str(prefix / "share/robustrl_ros")
    sh(*shell, prefix / "bin/robustrl", "run", scenario_file(**SCENARIO), "--out", "out", "--composed", cwd=tmp_path)
    assert_ran(tmp_path / "out")


@needs_launch
def test_ros2_launch_runs_to_its_end_and_exits(sourced, scenario_file, tmp_path):
    launch = [*sourced[0], "ros2", "launch", "robustrl_ros", "scenario.launch.py"]
    path = scenario_file(**SCENARIO | {"policy": "lunar_dqn"})
    assert "paired change" in sh(
        *launch, f"scenario:={path}", "policy:=g1_walk", "plant:=sim", "out:=out", cwd=tmp_path
    )
    assert_ran(tmp_path / "out")
    again = subprocess.run([*launch, "scenario:=g1_demo", "out:=out"], capture_output=True, text=True, cwd=tmp_path)
    assert (again.returncode, "already holds results" in again.stderr) == (2, True)


@needs_launch
def test_ros2_launch_takes_a_real_plant(sourced, robustrl, tmp_path):
    def launch(run):
        arguments = [f"scenario:={run.path}", "plant:=real", f"out:={run.out}", f"namespace:={run.namespace}"]
        return [*sourced[0], "ros2", "launch", "robustrl_ros", "scenario.launch.py", *arguments]

    with (
        Emulator("g1", tmp_path, "--rate", 100) as robot,
        Operated(tmp_path, robot, g1(episodes=1), program=launch) as run,
    ):
        run.expect(r"\[disarmed\]")
        robot.order("hold r1")
        wait_for(lambda: robustrl("operate", "arm", "--namespace", run.namespace).returncode == 0)
        run.expect(r"\[ready\]")
        for _ in range(2):
            robot.order("press a")
            run.expect(r"\[standing\]")
        for word in ("hoisted", "finish"):
            assert robustrl("operate", word, "--namespace", run.namespace, "--wait", 60).returncode == 0
        assert run.wait() == 0 and robot.until(lambda status: status["damped"])
    assert (manifest(run.out)["robot"], rows(run.out)[0]["success"]) == ("emulated", "1")


@needs_launch
@pytest.mark.parametrize(("victim", "status"), [("policy", 3), (None, 130)])
def test_ros2_launch_ends_when_a_node_dies_or_on_ctrl_c(victim, status, sourced, scenario_file, tmp_path):
    arguments = ["robustrl_ros", "scenario.launch.py", f"scenario:={scenario_file(**SCENARIO)}", "set:=episodes=5000"]
    with started(
        *arguments,
        "out:=out",
        "composed:=false",
        program=[*sourced[0], "ros2", "launch"],
        cwd=tmp_path,
        start_new_session=True,
    ) as run:
        wait_for(lambda: rows(tmp_path / "out"))
        nodes = run.children()
        if victim:
            next(node for node in nodes if victim in node.cmdline()).kill()
        else:
            os.killpg(run.pid, signal.SIGINT)
        stderr = run.communicate(timeout=60)[1]
    assert (run.returncode, "Traceback" in stderr) == (status, False), stderr
    assert not any(map(alive, nodes))
    assert manifest(tmp_path / "out")["reason"] == ("policy died: it was killed by SIGKILL" if victim else "")


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.slow
def test_it_runs_when_pip_installs_it_outside_the_checkout(source, scenario_file, tmp_path):
    project, target = copy_of_the_project(tmp_path / "project"), tmp_path / "installed"
    if source == "wheel":  # by way of the source archive, which must hold all that the wheel needs
        sh(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", project, cwd=tmp_path)
        (package,) = (tmp_path / "dist").glob("*.whl")
    else:
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
            sh("git", *command, cwd=project)
        package = f"git+{project.as_uri()}"
    sh(BIN / "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--target", target, package)
    shutil.rmtree(project)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}}
    where = "from robustrl_ros.core.resources import resource; print(resource())"
    assert sh(sys.executable, "-c", where, **options).strip() == str(target / "share/robustrl_ros")
    sh(target / "bin/robustrl", "run", scenario_file(**SCENARIO), "--out", "out", "--composed", **options)
    assert_ran(tmp_path / "out")
