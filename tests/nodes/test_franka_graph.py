import csv

import pytest


@pytest.mark.slow
def test_the_drawer_opens_through_the_ros_graph_as_it_does_in_process(robustrl, tmp_path):
    rows = []
    for name, engine in (("ros", ["--composed"]), ("inprocess", ["--engine", "inprocess", "--batch", 1])):
        shorter = ["--set", "episodes=1", "--set", "require={}", "--set", "task_options.duration=4.5 s"]
        done = robustrl("run", "franka_drawer", *shorter, *engine, "--out", name)
        assert done.returncode == 0, done.stderr
        rows += csv.DictReader((tmp_path / name / "episodes.csv").read_text().splitlines())
    ros, inprocess = rows
    assert ros["success"] == "1"
    assert ros["trajectory_hash"] == inprocess["trajectory_hash"]
