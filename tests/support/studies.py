"""Running studies from a test."""

import json

from runs import shift

from robustrl_ros.report.publishing import publish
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
    return summary


def swept(suite, out, report=False):
    return completed(Sweep(Suite.build(suite)), out, report)


def read(out, name="summary"):
    return json.loads((out / f"{name}.json").read_text())
