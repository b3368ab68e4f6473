"""docs/findings.md, and the scripts in benchmarks/findings that make it."""

import math
import sys

import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from runs import rows

from robustrl_ros.core.documents import read_document
from robustrl_ros.results import provenance, store
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.studies.sweep.suite import find_suite

STORED = ROOT / "benchmarks" / "findings"
sys.path.append(str(STORED))

import page  # noqa: E402
from claims import largest, verdict  # noqa: E402


@pytest.fixture(scope="module")
def studies():
    return page.all_measured()


def test_the_page_is_what_the_stored_episodes_give(studies):
    text = page.PAGE.read_text()
    assert page.rewritten(text.replace(" ± ", " stale "), studies).replace(" stale ", " ± ") == text


def test_the_measures_follow_from_the_csv(studies):
    found = [row for row in rows(STORED / "hopper" / "sweep") if row["policy"] == "rarl"]

    def scores(*conditions):
        returns = [[float(row["return"]) for row in found if row["condition"] == f"rarl/{c}"] for c in conditions]
        return 100 * (np.reshape(returns, (-1, 3, 20)).mean(axis=(0, 2)) + 20.27) / (3234.3 + 20.27)

    expected = {
        "Q3": scores(*(f"{axis} ×{factor}" for axis in ("gravity", "size", "gear") for factor in (0.7, 1.3))),
        "dynamics": scores("gear ×0.8", "gear_drift ×0.8", "gear_sine", "push 60 N", "process_noise"),
        "action": scores("action_uniform 0.1", "action_noise 0.1", "action_offset 0.05", "oppose 0.1", "oppose 0.2"),
        "latency kept": 100 * scores("compound: latency") / scores("nominal"),
    }
    for name, seeds in expected.items():
        assert studies["hopper"].of["rarl"][name].reshape(3, 20).mean(axis=1) == pytest.approx(seeds)


def test_the_drawers_groups_of_conditions_add_up(studies):
    own = studies["drawer"].of["ppo"]
    found = [row for row in rows(STORED / "drawer" / "sweep") if row["condition"] == "ppo/robot_friction ×0.4"]
    assert own["robot friction ×0.4"].tolist() == [100 * float(row["success"]) for row in found]
    groups = [own[name] for name in page.SUCCESSES]
    assert np.average(groups, axis=0, weights=[1, 1, 2, 10]) == pytest.approx(own["success"])


@pytest.mark.parametrize("study", ["hopper", "lunar", "drawer"])
def test_the_stored_episodes_are_of_the_stored_checkpoints_and_the_shipped_suite(study):
    manifest = read_manifest(STORED / study / "sweep")
    shipped = read_document(find_suite(study)).data["shifts"]
    for entry in manifest.definition["shifts"]:
        if isinstance(entry, dict) and entry.get("axis") == "attack":
            entry.setdefault("attack", "pgd")  # the default when they ran
    assert manifest.definition["shifts"] == shipped
    for subject in manifest.subjects:
        folder, hashes = ROOT / subject.scenario["policy"], subject.sha256["policy"]
        assert provenance.fingerprint(folder / name for name in hashes) == hashes
        assert store.read_json(folder / "training.json")["status"] == "done"
    assert not [file for file in (STORED / study).rglob("*.json") if '"/' in file.read_text()]


@pytest.mark.parametrize(
    ("seeds", "low", "high", "published", "expected"),
    [
        (3, 1, 9, 5, "Reproduced"),
        (3, 1, 9, math.nan, "Reproduced"),
        (3, 1, 4, 5, "Reproduced, but smaller"),
        (3, -1, 4, 5, "Not reproduced"),
        (3, -9, -1, math.nan, "Not reproduced"),
        (3, -1, 9, 5, "Too few seeds"),
        (3, -1, 4, math.nan, "Too few seeds"),
        (1, 1, 9, 5, "Too few seeds"),
    ],
)
def test_a_verdict(seeds, low, high, published, expected):
    assert verdict(seeds, low, high, published) == expected


@given(st.integers(0, 2**32), st.integers(2, 5))
def test_a_seed_has_no_say_in_which_rival_it_meets(seed, seeds):
    rivals = np.random.default_rng(seed).normal(size=(3, seeds))
    best = rivals[:, 1:].sum(axis=1).argmax()
    rivals[(best + 1) % 3, 0] += 100
    assert largest(seeds, rivals)[0] == rivals[best, 0]
