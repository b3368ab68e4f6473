"""Nothing leaves the machine unasked. Whatever starts DDS in a lab's environment does so between namespaces."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import ROBUSTRL, ROOT, SUPPORT
from emulation import Emulator
from hardware import Operated
from machines import two_machines
from runs import g1, rows, started, wait_for

from robustrl_ros.core.resources import resource

SOURCED = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_LOCALHOST_ONLY": "0", "ROS_DOMAIN_ID": "0"}
LAB = SOURCED | {
    "ROS_STATIC_PEERS": "robot.invalid", "ROS_DISCOVERY_SERVER": "robot.invalid", "CYCLONEDDS_URI": "<CycloneDDS/>",
    "FASTDDS_DEFAULT_PROFILES_FILE": "lab.xml", "RMW_IMPLEMENTATION": "rmw_zenoh_cpp",
}  # fmt: skip  # never given to a process that starts DDS


def look(machine, *services, **environment):
    done = machine.run(sys.executable, SUPPORT / "outsider.py", 4, *services, env=os.environ | SOURCED | environment)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def machines(tmp_path):
    with two_machines(tmp_path) as both:
        yield both


@pytest.mark.parametrize("flags", [[], ["--unsafe-network"]], ids=["by default", "with the flag"])
def test_another_machine_sees_a_simulated_run_only_with_the_flag(flags, machines, scenario_file, tmp_path):
    ours, theirs = machines
    command = ["run", scenario_file(**g1(episodes=5000, timeout=60)), "--out", "out", "--composed", *flags]
    with started(*command, program=[*ours, ROBUSTRL], env=os.environ | SOURCED):
        wait_for(lambda: rows(tmp_path / "out"))
        if flags:
            assert "simulator" in look(theirs)["nodes"]
            return
        assert (ours.packets_sent(), ours.bound()) == (0, {"127.0.0.1"})
        assert look(theirs)["nodes"] == []
        assert look(theirs, ROS_DOMAIN_ID="42", ROS_STATIC_PEERS="10.77.0.1")["nodes"] == []
        assert "simulator" in look(ours, ROS_DOMAIN_ID="42", ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")["nodes"]


def test_onnx_runtime_reports_nothing_to_its_maker(machines, tmp_path):
    """With telemetry on, it stores a device's id as it starts, and uploads some seconds later."""
    (home := tmp_path / "home").mkdir()
    bare = {name: x for name, x in os.environ.items() if not name.startswith(("ORT_", "XDG_")) and name != "CI"}
    assert machines[0].run(ROBUSTRL, "check", "g1_walk", env=bare | {"HOME": str(home)}).returncode == 0
    assert not [*home.rglob("*onnxruntime*")] and machines[0].packets_sent() == 0


def test_a_node_by_itself_and_the_stand_in_stay_on_loopback(machines, tmp_path):
    ours, _ = machines
    node = ["node", "policy", "--ros-args", "-p", "scenario:=g1_walk"]
    with (
        started(*node, program=[*ours, ROBUSTRL], env=os.environ | SOURCED),
        Emulator("g1", tmp_path, "--rate", 10, machine=ours, **SOURCED),
    ):
        local = {"ROS_DOMAIN_ID": "42", "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
        wait_for(lambda: {"policy", "robustrl_emulator"} <= set(look(ours, **local)["nodes"]), timeout=30)
        assert (ours.packets_sent(), ours.bound()) == (0, {"127.0.0.1"})


def test_practice_in_a_g1s_shell_reaches_the_stand_in_and_never_the_robots_network(machines, tmp_path):
    ours, _ = machines
    with (
        Emulator("g1", tmp_path, "--rate", 100, machine=ours, **SOURCED) as robot,
        Operated(tmp_path, robot, g1(episodes=1), machine=ours, **SOURCED) as run,
    ):
        run.expect("The robot is EMULATED", timeout=90)
        run.arm()
        assert (ours.packets_sent(), ours.bound()) == (0, {"127.0.0.1"})
        told = ours.run(ROBUSTRL, "operate", "stop", "--namespace", run.namespace, env=os.environ | SOURCED)
        assert told.returncode == 0 and run.expect(r"\[stopped\]")


def test_a_run_on_the_robots_network_takes_only_stop_from_another_machine(machines, tmp_path):
    ours, theirs = machines
    with (
        Emulator("g1", tmp_path, "--rate", 100, "--unsafe-network", machine=theirs, **SOURCED) as robot,
        Operated(tmp_path, robot, g1(episodes=1, safety={"deadman": "r1"}), machine=ours, **SOURCED) as run,
    ):
        arm, start, stop = (f"{run.namespace}/operator/{word}" for word in ("arm", "start", "stop"))
        run.expect("cannot arm: the dead-man")
        robot.order("hold r1")
        wait_for(lambda: "cannot arm" not in run.text.rpartition("[disarmed]")[2])
        seen = look(theirs, arm, ROS_STATIC_PEERS="10.77.0.1")
        assert "bridge" in seen["nodes"] and seen["answers"] == {"arm": None}
        told = theirs.run(
            ROBUSTRL, "operate", "arm", "--namespace", run.namespace, "--wait", 0, env=os.environ | SOURCED
        )
        assert told.returncode == 3 and robot.events("command") == []
        assert look(ours, arm)["answers"] == {"arm": True}
        run.expect(r"\[ready\]")
        assert look(theirs, start, stop)["answers"] == {"start": None, "stop": True}
        assert run.expect(r"\[stopped\]") and "[slowing]" not in run.text


@pytest.mark.slow
def test_the_docs_ray_commands_open_one_address_and_need_a_token(machines):
    pytest.importorskip("ray", reason="needs Ray, from the cluster extra")
    if not shutil.which("nft"):
        pytest.skip("needs nftables")
    ours, theirs = machines
    ours.shell("ip address add 10.77.0.3/24 dev cable")
    typed = "".join(
        re.findall(r"```sh\n(.*?)```", (ROOT / "docs/sweep.md").read_text().partition("## On a cluster")[2], re.S)
    )
    script = typed.replace("10.0.0.1", "10.77.0.1").replace("sudo ", "") + "echo started; read _"
    contained = [*ours, "unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-ec", script]  # and Ray dies with it

    def reaches(address, port):
        return (
            theirs.run(
                sys.executable, "-c", f"import socket; socket.create_connection(({address!r}, {port}), 1)"
            ).returncode
            == 0
        )

    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:  # short, for Ray's sockets
        shell = os.environ | {"HOME": home, "RAY_TMPDIR": home, "PATH": f"{Path(ROBUSTRL).parent}:{os.environ['PATH']}"}
        with subprocess.Popen(contained, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=shell) as head:
            assert "started\n" in head.stdout
            ports = {line.split()[3].rpartition(":")[2] for line in ours.shell("ss -tlnH").splitlines()}
            assert reaches("10.77.0.1", 6379) and not any(reaches("10.77.0.3", port) for port in ports)
            sweep = ["sweep", "g1", "--cluster", "10.77.0.1:6379"]
            refused = theirs.run(ROBUSTRL, *sweep, env=shell | {"RAY_AUTH_TOKEN": "a guess"})
    assert refused.returncode == 2 and "token" in refused.stderr.lower(), refused.stderr


@pytest.fixture
def network(monkeypatch):
    """The module, and a way to give this process another shell's variables. Nothing here joins a network."""
    from robustrl_ros.nodes import network

    def in_shell(variables):
        for name in [*LAB, "SKIP_DEFAULT_XML_FILE"]:
            monkeypatch.delenv(name, raising=False)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return network

    return in_shell


@pytest.mark.parametrize(("inherited", "domain"), [("0", 42), ("", 42), (" 00", 42), ("7", 7)])
def test_a_labs_environment_is_overruled_and_what_is_ignored_is_said(network, inherited, domain):
    chosen = network(LAB | {"ROS_DOMAIN_ID": inherited}).simulation_network()
    left = {name: value for name, value in chosen.environment().items() if name in LAB}
    assert not left.items() & LAB.items() and left["ROS_DOMAIN_ID"] == str(domain)
    assert "ignores ROS_STATIC_PEERS, ROS_DISCOVERY_SERVER, CYCLONEDDS_URI" in str(chosen)


def test_humble_is_kept_local_by_its_own_switch_and_a_bad_domain_is_refused(network):
    humble = network(LAB | {"ROS_DISTRO": "humble"}).simulation_network().environment()
    assert humble["ROS_LOCALHOST_ONLY"] == "1" and "CYCLONEDDS_URI" not in humble
    for typed in ("x", "233", "-1"):
        with pytest.raises(ValueError, match="ROS_DOMAIN_ID must be a number"):
            network({"ROS_DOMAIN_ID": typed}).simulation_network()


def test_only_a_shell_that_names_a_domain_leads_to_a_robot(network):
    sourced = network({"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}).robot_network("/lowstate")
    assert (sourced.domain, sourced.local) == (42, True)
    lab = network(SOURCED | {"CYCLONEDDS_URI": "theirs"}).robot_network("/nobodys/lowstate")
    assert (lab.domain, lab.local, lab.environment()["CYCLONEDDS_URI"]) == (0, False, "theirs")
    assert network({"ROS_DOMAIN_ID": "7"}).robot_network("/lowstate").local


def test_a_robot_on_this_machine_is_reached_by_loopback_unless_the_user_has_settings(network, tmp_path, monkeypatch):
    def bound(**settings):
        chosen = network({"ROS_DOMAIN_ID": "7"} | settings).robot_network("/nobodys/lowstate").environment()
        return chosen.get("FASTDDS_DEFAULT_PROFILES_FILE", "").endswith("fastdds_loopback.xml")

    monkeypatch.chdir(tmp_path)
    printed = {"FASTDDS_DEFAULT_PROFILES_FILE": str(resource("config", "dds", "fastdds.xml"))}
    assert bound() and bound(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", **printed)
    assert not bound(ROS_AUTOMATIC_DISCOVERY_RANGE="SUBNET") and not bound(ROS_AUTOMATIC_DISCOVERY_RANGE="OFF")
    assert not bound(RMW_IMPLEMENTATION="rmw_cyclonedds_cpp") and not bound(FASTDDS_BUILTIN_TRANSPORTS="LARGE_DATA")
    (tmp_path / "DEFAULT_FASTDDS_PROFILES.xml").write_text("<profiles/>")
    assert not bound()


def test_the_stand_ins_settings_for_a_shell(robustrl):
    refused = robustrl("emulate", "g1", "--domain", 0, "--print-env")
    assert refused.returncode == 2 and "--unsafe-network" in refused.stderr
    lines = robustrl("emulate", "g1", "--domain", 9, "--print-env", **LAB).stdout.splitlines()
    wanted = {"export ROS_DOMAIN_ID=9", "export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST", "unset ROS_STATIC_PEERS"}
    assert wanted <= set(lines)


WRITER = '<data_writer profile_name="kept"/>'
PARTICIPANT = '<participant profile_name="mine" is_default_profile="true"><rtps><name>mine</name></rtps></participant>'


@pytest.mark.parametrize(
    "text",
    [
        f'<profiles xmlns="http://www.eprosima.com">{PARTICIPANT}<data_writer profile_name="kept"/></profiles>',
        f'\ufeff<?xml version="1.0"?>\r\n<dds><profiles>{WRITER}{PARTICIPANT}</profiles></dds>',
        '\n<?xml version="1.0"?><dds><log/><profiles><data_writer profile_name="kept"/></profiles></dds>',
    ],
)
@pytest.mark.parametrize("named", [True, False], ids=["by variable", "in the folder"])
def test_a_users_profile_is_followed_with_type_propagation_off(network, text, named, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / ("mine.xml" if named else "DEFAULT_FASTDDS_PROFILES.xml")).write_text(text, newline="")
    chosen = network({"FASTDDS_DEFAULT_PROFILES_FILE": str(path)} if named else {}).shell_network()
    profiles = ElementTree.parse(chosen.environment()["FASTDDS_DEFAULT_PROFILES_FILE"]).find("profiles")
    (participant,) = profiles.findall("participant[@is_default_profile='true']")
    assert [x.text for x in participant.find(".//property")] == ["fastdds.type_propagation", "disabled"]
    assert participant.findtext("rtps/name") == ("mine" if PARTICIPANT in text else None)
    assert profiles.find("data_writer").get("profile_name") == "kept" and path.read_bytes() == text.encode()
