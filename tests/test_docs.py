import re

import pytest
import yaml
from conftest import ROOT

from robustrl_ros.core.resources import shipped
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import load_scenario

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_table_of_shifts_is_the_registrys(robustrl):
    table = robustrl("list", "shifts", "--markdown").stdout
    assert f"<!-- shifts -->\n{table}<!-- end -->" in (ROOT / "docs" / "shifts.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.slow
def test_the_page_on_writing_a_shift_works_as_written(robustrl, tmp_path):
    (tmp_path / "my_shifts.py").write_text(blocks("extending.md", "python")[0])
    (tmp_path / "scenario.yaml").write_text(blocks("extending.md", "yaml")[0])
    assert robustrl("check", "--plugin", "my_shifts.py").returncode == 0
    short = ["--set", "episodes=1", "--set", "task_options.duration=0.2", "--composed"]
    result = robustrl("run", "scenario.yaml", "--trust-code", *short)
    assert (result.returncode, "observation_gain_error_joint_velocity" in result.stdout) == (0, True), result.stderr


@pytest.mark.parametrize("page", ["scenarios.md", "shifts.md"])
def test_the_example_scenarios_are_valid(page, robustrl, scenario_file):
    scenario = {"task": "g1/walk", "policy": "g1_walk"} | yaml.safe_load(blocks(page, "yaml")[0])
    assert robustrl("check", scenario_file(**scenario)).returncode == 0


@pytest.mark.parametrize("name", shipped("scenarios"))
def test_a_shipped_scenario_suits_its_task_and_policy_and_says_what_it_is(name):
    brief = ["task_options.duration=0.2"] * bool(load_scenario(name).level)  # a level calibrates on whole episodes
    assert Runner.load(load_scenario(name, brief)).plan.scenario.description
