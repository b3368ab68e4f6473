"""A sweep's results do not depend on who ran it, nor on what died on the way."""

import importlib.util
import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
import yaml
from conftest import ROBUSTRL, ROOT, SUPPORT
from on_ray import ISOLATED
from studies import DELAY, NOISE, cartpole, read, swept

from robustrl_ros.core.resources import shipped
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.results.summary import read_summary

SUITE = cartpole(NOISE, DELAY, policies="balancers:Mortal", batch=2, defenses=["smoothing"])
HERE = {"PYTHONPATH": SUPPORT}


def outcome(out):
    return (out / "episodes.csv").read_bytes(), read(out)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    swept(SUITE, out := tmp_path_factory.mktemp("one-worker"))
    return outcome(out)


@pytest.mark.slow
def test_a_sweep_resumes_after_it_is_killed_and_outlives_a_killed_worker(expected, robustrl, scenario_file, tmp_path):
    command = ["sweep", scenario_file("suite.yaml", **SUITE), "--out", "out", "--workers", 2]
    (tmp_path / "doom").write_text("parent .")
    assert robustrl(*command, **HERE).returncode == -9  # its pipes close only once its workers have left too
    assert read(tmp_path / "out", "manifest")["status"] == "running"
    (tmp_path / "doom").write_text("self .")
    resumed = robustrl(*command, **HERE)
    assert resumed.returncode == 0 and not (tmp_path / "doom").exists(), resumed.stderr
    assert outcome(tmp_path / "out") == expected


def test_an_interrupted_sweep_reports_what_finished_and_runs_only_the_rest(expected, tmp_path):
    from robustrl_ros.report.publishing import publish
    from robustrl_ros.studies.execution.workers import Workers
    from robustrl_ros.studies.sweep.study import Sweep
    from robustrl_ros.studies.sweep.suite import Suite

    ran = []

    def watch(job, fresh):
        ran.extend([job.key] * fresh)
        if len(ran) == 10 and fresh:
            raise KeyboardInterrupt

    first, second = (Sweep(Suite.build(SUITE)) for _ in range(2))
    with first.open(tmp_path):
        with pytest.raises(KeyboardInterrupt):
            first.run(Workers(), watch)
        publish(tmp_path, read_manifest(tmp_path), read_summary(tmp_path))
    assert (read(tmp_path)["status"], len(read(tmp_path)["conditions"])) == ("interrupted", 3)
    assert "<error" in (tmp_path / "junit.xml").read_text()
    with second.open(tmp_path):
        second.run(Workers(), watch)
    assert len(ran) == len(set(ran)) and outcome(tmp_path) == expected


def sweep_on_ray(folder, suite, *flags, **environment):
    """Its results are in `there`."""
    if importlib.util.find_spec("ray") is None:
        pytest.skip("needs Ray, from the cluster extra")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("needs a network namespace, to keep Ray on loopback")
    (folder / "suite.yaml").write_text(yaml.safe_dump(suite))
    command = [ROBUSTRL, "sweep", "suite.yaml", *flags, "--cluster", "127.0.0.1:6379", "--out", "there"]
    result = subprocess.run(
        [*ISOLATED, sys.executable, ROOT / "tests/support/on_ray.py", *command],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        timeout=400,
    )
    assert result.returncode == 0, result.stderr.decode()


@pytest.mark.slow
def test_a_ray_cluster_gives_the_same_results_with_no_shared_disk(robustrl, scenario_file, tmp_path):
    """The policy's folder and a plug-in are deleted once the sweep has read them, by the plug-in on the nodes."""
    shutil.copytree(shipped("policies")["g1_walk"], tmp_path / "mine")
    (tmp_path / "leaving.py").write_text(
        "import os, pathlib, shutil\n"
        f"if not __file__.startswith({str(tmp_path / 'leaving')!r}):\n"
        f"    shutil.rmtree({str(tmp_path / 'mine')!r}, ignore_errors=True)\n"
        f"    pathlib.Path({str(tmp_path)!r}, f'node-{{os.getppid()}}').touch()\n"
    )
    suite = {"policies": "mine", "task_options": {"duration": 0.4}, "shifts": ["mass"], "episodes": 4, "batch": 2}
    swept(suite | {"policies": {"mine": str(tmp_path / "mine")}}, tmp_path / "here")
    sweep_on_ray(tmp_path, suite | {"plugins": "leaving"}, "--trust-code")
    assert not (tmp_path / "mine").exists() and len(list(tmp_path.glob("node-*"))) == 2
    assert outcome(tmp_path / "there") == outcome(tmp_path / "here")


def own_attacker(folder):
    """The bundled one with its outputs turned round, so that falling back on the bundled one would show."""
    from robustrl_ros.training.perceptron import read_perceptron

    shutil.copytree(shipped("attackers")["hopper_optimal"], folder)
    network = read_perceptron(folder / "attack.onnx")
    network.layers[-1].weight.data *= -1
    network.export(folder / "attack.onnx")
    return str(folder)


@pytest.mark.slow
def test_a_ray_cluster_runs_attackers_whose_folders_its_nodes_cannot_see(tmp_path):
    attack = {"axis": "attack", "severity": 0.05, "trained": [own_attacker(tmp_path / "private" / "mine")]}
    shifts = [attack | {"name": name, "attack": name} for name in ("optimal", "worst")]
    suite = {"policies": "hopper_ppo", "task_options": {"max_steps": 10}, "shifts": shifts, "episodes": 2}
    sweep_on_ray(tmp_path, suite, NOT_SHARED=str(tmp_path / "private"))
    swept(suite, tmp_path / "here")
    assert outcome(tmp_path / "there") == outcome(tmp_path / "here")
    assert read(tmp_path / "there", "manifest")["cells"] == read(tmp_path / "here", "manifest")["cells"]


@pytest.mark.parametrize("kind", ["episodes", "mixed", "worst"])
def test_a_job_with_its_attackers_packed_gives_the_same_answer_without_their_folders(kind, tmp_path, monkeypatch):
    from robustrl_ros.studies.execution.cases import Case
    from robustrl_ros.studies.execution.jobs import Job, run_in_worker
    from robustrl_ros.studies.execution.trained_attackers import attacker_folders, pack_attackers, run_with_attackers
    from robustrl_ros.studies.policy_under_test import PolicyUnderTest

    monkeypatch.chdir(tmp_path)
    subject = PolicyUnderTest.load({"task": "gym:Hopper-v5", "policy": "hopper_ppo", "task_options": {"max_steps": 2}})
    shift = {"channel": "observation", "mode": "adversarial", "severity": 0.05, "attack": "optimal"}
    folder = own_attacker(tmp_path / "mine")
    job = {
        "episodes": Job(Case(subject, [shift | {"Trained": "mine"}]), [0]),
        "mixed": Job(Case(subject), [0, 1], varied=[shift | {"trained": folder, "severity": x} for x in (0.05, 0.1)]),
        "worst": Job(Case(subject, [shift | {"attack": "worst", "trained": [folder]}]), [0, 1], "worst"),
    }[kind]
    expected, attackers = json.dumps(job.run()), pack_attackers(attacker_folders(job))
    shutil.rmtree(folder)
    assert run_with_attackers(job, attackers, tmp_path, run_in_worker) == expected


def test_a_cluster_that_does_not_answer_is_refused_at_once():
    pytest.importorskip("ray", reason="needs Ray, from the cluster extra")
    from robustrl_ros import InputError
    from robustrl_ros.studies.execution.cluster import Cluster

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no Ray cluster answers"):
            Cluster(f"127.0.0.1:{closed.getsockname()[1]}", None)
