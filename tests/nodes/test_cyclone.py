"""Cyclone DDS 0.10.2, which a G1 runs, beside each of our commands. It all happens where there is only loopback."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROBUSTRL, SUPPORT
from emulation import Emulator
from machines import machine, two_machines
from runs import g1, started, wait_for

from robustrl_ros.messages.makers import packages

DOMAIN = os.environ["ROS_DOMAIN_ID"]
IDL_TYPES = {"float32": "float", "uint8": "octet"}


def idl_of(package):
    structs = []
    for name, fields in packages()[package].field_lists.items():
        members = []
        for kind, size, field in re.findall(r"(\w+)(\[\d+\])? (\w+)", fields):
            members.append(f"{IDL_TYPES.get(kind, kind + '_' * kind[0].isupper())} {field}{size};")
        structs.append((name.count("Low"), f"@final struct {name.removeprefix('msg/')}_ {{ {' '.join(members)} }};"))
    return (
        f"module {package} {{ module msg {{ module dds_ {{ {' '.join(text for _, text in sorted(structs))} }}; }}; }};"
    )


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    header = Path("/usr/include/dds/version.h")
    if not (shutil.which("idlc") and header.exists() and '"0.10.2"' in header.read_text()):
        pytest.skip("needs Cyclone DDS 0.10.2: Debian 12's cyclonedds-dev and cyclonedds-tools")
    folder = tmp_path_factory.mktemp("cyclone")
    (folder / "unitree_hg.idl").write_text(idl_of("unitree_hg"))
    subprocess.run(["idlc", "unitree_hg.idl"], cwd=folder, check=True)
    sources = [SUPPORT / "cyclone_peer.c", "unitree_hg.c"]
    subprocess.run(["cc", "-std=gnu2x", "-I.", *sources, "-lddsc", "-o", "peer"], cwd=folder, check=True)
    return folder / "peer"


@pytest.fixture
def here(tmp_path):
    with machine(tmp_path) as own:
        yield own


@contextlib.contextmanager
def peer(*command):
    """Gives a function that says how many sound messages it has read. It must outlive the block."""
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:

        def heard():
            with contextlib.suppress(BrokenPipeError):
                process.stdin.write(b"\n")
            line = process.stdout.readline()
            assert line, f"Cyclone ended with status {process.wait()}"
            return int(line)

        heard()
        yield heard
        heard()


def exchanges(robot, heard):
    wait_for(lambda: heard() > 20 and robot.events("command"), timeout=30)
    return {(command["rejected"], *set(command["kd"])) for command in robot.events("command")} == {(None, 3)}


@pytest.mark.parametrize("multicast", ["off", "on"])
def test_it_exchanges_state_and_commands_with_the_stand_in(multicast, program, here, tmp_path):
    here.shell(f"ip link set lo multicast {multicast}")
    with (
        peer(*here, program, DOMAIN, "controller") as heard,
        Emulator("g1", tmp_path, "--rate", 100, namespace="", machine=here) as robot,
    ):
        assert exchanges(robot, heard)


def test_print_env_brings_it_to_the_stand_in_on_a_machine_with_a_cable(program, tmp_path):
    shell = f'eval "$({ROBUSTRL} emulate g1 --print-env)" && exec {program} $ROS_DOMAIN_ID controller'
    with (
        two_machines(tmp_path) as (here, _),
        peer(*here, "sh", "-c", shell) as heard,
        Emulator("g1", tmp_path, "--rate", 100, namespace="", machine=here) as robot,
    ):
        assert exchanges(robot, heard) and here.packets_sent() == 0


@pytest.mark.parametrize("profile", [False, True], ids=["no profile", "the user's profile"])
def test_a_robot_on_it_survives_check_and_is_heard(profile, program, here, tmp_path):
    if profile:
        participant = '<participant profile_name="mine" is_default_profile="true"><rtps/></participant>'
        (tmp_path / "DEFAULT_FASTDDS_PROFILES.xml").write_text(f"<profiles>{participant}</profiles>")
    with peer(*here, program, DOMAIN, "robot") as heard:
        check = [
            "check",
            "g1_walk",
            "--plant",
            "real",
            "--set",
            "task_options.duration=0.1",
            "--set",
            "safety.watchdog=1s",
        ]
        done = here.run(ROBUSTRL, *check, "--wait", 30)
        assert heard() == 0 and (done.returncode, "The robot is real" in done.stdout) == (0, True), done.stderr


def test_a_simulator_that_is_bound_to_lo_is_heard_on_a_machine_with_a_cable(program, tmp_path):
    """As unitree_mujoco is. It ignores a participant that announces only the cable's address."""
    lo = '<General><Interfaces><NetworkInterface name="lo"/></Interfaces></General>'
    check = ["check", "g1_walk", "--plant", "real", "--set", "task_options.duration=0.1", "--set", "safety.watchdog=1s"]
    with (
        two_machines(tmp_path) as (here, _),
        peer(*here, "env", f"CYCLONEDDS_URI={lo}", program, DOMAIN, "robot"),
    ):
        done = here.run(ROBUSTRL, *check, "--wait", 15)
        assert (done.returncode, here.packets_sent()) == (0, 0), done.stdout + done.stderr


def test_a_robot_on_it_survives_a_run_and_takes_its_commands(program, here, scenario_file):
    path = scenario_file(**g1(timeout=60, safety={"deadman": "none", "watchdog": "1.5 s"}))
    with (
        peer(*here, program, DOMAIN, "robot") as heard,
        started("run", path, "--plant", "real", program=[*here, ROBUSTRL]),
    ):
        assert heard() == 0
        wait_for(lambda: heard() or here.run(ROBUSTRL, "operate", "arm").returncode == 0)
        wait_for(lambda: heard() > 20)


@pytest.mark.slow
def test_it_survives_every_other_command_that_joins_a_network(program, here, scenario_file):
    with peer(*here, program, DOMAIN, "robot") as heard:
        assert here.run(ROBUSTRL, "run", scenario_file(**g1(episodes=2, timeout=60))).returncode == 0
        assert "has another publisher" in here.run(ROBUSTRL, "emulate", "g1", "--unsafe-network").stderr
        disrupt = ["disrupt", "/lowstate", "/copy", "--shift", "mode: drop, severity: 0.1", "--allow-commands"]
        with (
            started(*disrupt, program=[*here, ROBUSTRL]) as disruptor,
            started("node", "policy", "--ros-args", "-p", "scenario:=g1_walk", program=[*here, ROBUSTRL]),
        ):
            assert any("/lowstate -> /copy" in line for line in disruptor.stderr)
            wait_for(lambda: "policy" in here.run(sys.executable, SUPPORT / "outsider.py", 3).stdout)
            disruptor.terminate()
            assert re.search(r'"received": [1-9]', disruptor.stdout.read())
        assert heard() == 0
