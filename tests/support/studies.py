"""Running studies from a test."""

import json

from runs import runner_of, shift

from robustrl_ros.report.publishing import publish
from robustrl_ros.results.episode_file import EpisodeWriter, columns
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.runs.closing import conclude
from robustrl_ros.runs.in_process import run_plan
from robustrl_ros.runs.preparation import prepare
from robustrl_ros.studies.execution.workers import Workers
from robustrl_ros.studies.sweep.study import Sweep
from robustrl_ros.studies.sweep.suite import Suite

NOISE = {"channel": "observation", "mode": "gauss", "name": "noise", "severities": [0.05, 0.1, 0.2, 0.4]}
DELAY = shift("latency", "fixed", 2, "action_delay")


def cartpole(*shifts, policies="balancers:Steady", steps=60, **keys):
    stated = {"task": "gym:CartPole-v1", "task_options": {"max_steps": steps}, "episodes": 6}
    return stated | {"policies": policies, "shifts": list(shifts), **keys}


def completed(study, out, report=False):
    with study.open(out):
        summary = study.run(Workers())
        if report:
            publish(out, study.manifest, summary)
    return summary.as_json()


def swept(suite, out, report=False):
    return completed(Sweep(Suite.build(suite)), out, report)


def ran(scenario, out):
    prepared = prepare(runner_of(scenario))
    with prepared.begin(out, False, prepared.manifest("inprocess", 32)):
        writer = EpisodeWriter(out, columns(read_manifest(out)))
        for row in run_plan(prepared.runner):
            writer.add(row)
        return conclude(out, "done")


def read(out, name="summary"):
    return json.loads((out / f"{name}.json").read_text())
