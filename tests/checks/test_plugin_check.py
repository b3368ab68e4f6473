"""Each rule is broken by one plug-in, which must be named for it."""

import json
import subprocess
import sys
import textwrap

import pytest

HEAD = """
import numpy as np
from robustrl_ros.attacks.base import Attack, register_attack
from robustrl_ros.defenses.base import Defense, register_defense
from robustrl_ros.metrics.base import Metric, register_metric
from robustrl_ros.policies.base import Policy
from robustrl_ros.shifts.base import register_shift
from robustrl_ros.shifts.signal import SignalShift
"""
KINDS = {
    "defense": '@register_defense("{0}")\nclass {0}(Defense):\n    _seen: list = []\n'
    "    def filter(self, x, name, state, context):\n",
    "attack": '@register_attack("{0}")\nclass {0}(Attack):\n    def perturb(self, victim, ball, context):\n',
    "metric": '@register_metric("{0}")\nclass {0}(Metric):\n    def compute(self, outcome):\n',
    "shift": '@register_shift("{0}", "observation")\nclass {0}(SignalShift):\n    def apply(self, frame, context):\n',
    "policy": "class {0}(Policy):\n    calls = 0\n    def act(self, signals, state):\n",
    "nameless": "class {0}(Defense):\n    def filter(self, x, name, state, context):\n",
}
SOUND = [
    ("defense", "state['y'] = (x + state.get('y', x)) / 2\nreturn state['y']"),
    ("attack", "return ball.along(victim.gradient(ball.corner(context.random()))[1])"),
    ("metric", "return outcome.returns.min()"),
    ("metric", "return outcome.episodes['energy'].sum() / outcome.episodes['distance'].sum()"),
    ("shift", "return frame.with_signals({n: x + context.severity.astype(x.dtype) for n, x in frame.signals.items()})"),
    ("policy", "return signals['observation'][:, 2] > 0"),
]
BROKEN = [
    ("defense", "return x + np.random.normal(size=x.shape)", "a seed does not repeat"),
    ("defense", "self._seen.append(1)\nreturn x * (1 + len(self._seen) / 100)", "outlives an episode"),
    ("defense", "return x - x.mean(axis=0)", "others in its batch"),
    ("defense", "x *= 0.5\nreturn x", "changes observation in place"),
    ("defense", "state.setdefault('s', 0 * x)\nstate['s'] += x\nreturn x", "in place"),
    ("defense", "state['count'] = 1\nreturn x", "a row for each episode"),
    ("defense", "return x[:, :1]", "shape"),
    ("defense", "return x * np.nan", "NaN"),
    ("defense", "return x.missing", "AttributeError"),
    ("attack", "return np.random.normal(size=(len(ball.epsilon), ball.width))", "a seed does not repeat"),
    ("attack", "return np.zeros(3)", "shape"),
    ("attack", "return ball.zeros()", "changes nothing"),
    ("metric", "return outcome.returns.mean() / outcome.clean['return'].mean()", "all zero"),
    ("metric", "return outcome.episodes['enrgy'].sum()", "`enrgy`"),
    ("metric", "return np.random.random()", "two answers"),
    ("shift", "return frame.with_signals({n: x + 1 for n, x in frame.signals.items()})", "neutral severity"),
    ("policy", "return np.random.random(len(signals['time'])) > 0.5", "a seed does not repeat"),
    ("policy", "return signals['elbow']", "not checked"),
    ("nameless", "return x", "register_defense"),
]


def source(prefix, cases):
    classes = [
        KINDS[kind].format(f"{prefix}{i}") + textwrap.indent(body, " " * 8) for i, (kind, body, *_) in enumerate(cases)
    ]
    return "\n".join([HEAD, *classes])


@pytest.fixture(scope="module")
def problems(tmp_path_factory):
    """In a process of its own, since a plug-in stays registered."""
    folder = tmp_path_factory.mktemp("plugins")
    for name, text in {"sound": source("good", SOUND), "broken": source("bad", BROKEN), "empty": HEAD}.items():
        (folder / f"{name}.py").write_text(text)
    script = (
        "import json; from robustrl_ros.checks.plugins import check_plugin as check;"
        "broken = check('broken', 'gym:CartPole-v1');"
        "print(json.dumps({'sound': check('sound'), 'broken': broken, 'empty': check('empty')}))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_sound_plugins_pass_and_an_empty_module_does_not(problems):
    assert problems["sound"] == []
    assert "nothing was checked" in problems["empty"][0]


@pytest.mark.parametrize(("index", "words"), list(enumerate(words for *_, words in BROKEN)))
def test_a_broken_rule_is_named(problems, index, words):
    (problem,) = [line for line in problems["broken"] if f"bad{index}:" in line]
    assert words in problem
