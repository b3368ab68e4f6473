import importlib.util
import inspect
import json
import pkgutil
import re
import shlex
import shutil
from pathlib import Path

import gymnasium
import pytest
import yaml
from conftest import ROOT

import robustrl_ros
from robustrl_ros.core.options import Options
from robustrl_ros.core.resources import shipped
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario, load_scenario
from robustrl_ros.robots import description
from robustrl_ros.training.methods import METHODS

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def text(page):
    return (ROOT / "docs" / page).read_text()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text(page), re.DOTALL)


def quoted_words(page):
    prose = re.sub(r"```.*?```", "", text(page), flags=re.DOTALL)
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", prose))))


def test_the_table_of_shifts_is_the_registrys(robustrl):
    table = robustrl("list", "shifts", "--markdown").stdout
    assert f"<!-- shifts -->\n{table}<!-- end -->" in text("shifts.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert linked == {page.name for page in PAGES[2:]}


@pytest.mark.parametrize("name", robustrl_ros.__all__)
def test_the_api_page_has_each_exported_name_with_its_arguments(name):
    assert re.search(rf"`{name}[`(]", text("api.md"))
    if inspect.isroutine(exported := getattr(robustrl_ros, name)):
        shown = re.search(rf"`{name}\((.*?)\)`", text("api.md"))[1]
        assert re.findall(r"(?:^|, )\**([a-z_]+)", shown) == list(inspect.signature(exported).parameters)


def test_every_key_of_a_scenario_and_a_robot_file_is_documented():
    sections = [x for x in vars(description).values() if inspect.isclass(x) and issubclass(x, Options)]
    assert {key for section in sections for key in section.model_fields} <= quoted_words("robots.md")
    assert set(Scenario.model_fields) <= quoted_words("scenarios.md")


@pytest.mark.parametrize("name", [name for name in METHODS if METHODS[name].algorithm])
def test_every_option_of_a_method_is_documented(name):
    kind = METHODS[name].trainer.partition(".")[0]
    algorithm = pkgutil.resolve_name(f"robustrl_ros.training.{kind}.methods.{METHODS[name].algorithm}")
    page = "offline.md" if kind == "offline" else "attacks.md" if algorithm.attacks else "training.md"
    assert {name, *algorithm.Settings.model_fields} <= quoted_words(page)


def test_the_table_of_layers_is_the_one_that_is_enforced():
    enforced = re.search(r"layers = \[(.*?)\]", (ROOT / "pyproject.toml").read_text(), re.DOTALL)[1]
    shown = re.findall(r"^\| (`.*?`) \|", text("architecture.md"), re.MULTILINE)
    assert [" | ".join(re.findall(r"\w+", row)) for row in reversed(shown)] == re.findall(r'"(.*?)"', enforced)


@pytest.mark.slow
def test_the_page_on_writing_a_shift_works_as_written(robustrl, tmp_path):
    (tmp_path / "my_shifts.py").write_text(blocks("extending.md", "python")[0])
    (tmp_path / "scenario.yaml").write_text(blocks("extending.md", "yaml")[0])
    assert robustrl("check", "--plugin", "my_shifts.py").returncode == 0
    short = ["--set", "episodes=1", "--set", "task_options.duration=0.2", "--composed"]
    result = robustrl("run", "scenario.yaml", "--trust-code", *short)
    assert (result.returncode, "observation_gain_error_joint_velocity" in result.stdout) == (0, True), result.stderr


@pytest.mark.parametrize(
    ("example", "metric"),
    [(1, "drift"), pytest.param(2, "worst_loss", marks=pytest.mark.slow)],
    ids=["task", "attack, defense and metric"],
)
def test_the_other_plug_ins_run_as_written(example, metric, robustrl, tmp_path):
    code = blocks("extending.md", "python")[example]
    (tmp_path / code.split()[1]).write_text(code)  # its first line is a comment with the file's name
    (tmp_path / "scenario.yaml").write_text(blocks("extending.md", "yaml")[example])
    short = ["--set", "episodes=1", "--set", "task_options.duration=0.2", "--engine", "inprocess"]
    result = robustrl("run", "scenario.yaml", "--trust-code", "--out", "out", *short)
    assert result.returncode == 0, result.stderr
    shifted = json.loads((tmp_path / "out" / "summary.json").read_text())["conditions"]["shifted"]["metrics"]
    assert abs(shifted[metric]["mean"]) > 0 and shifted["success_rate"]["mean"] == 1


@pytest.mark.slow
def test_the_page_on_bringing_a_robot_works_as_written(robustrl, tmp_path):
    shutil.copy(Path(gymnasium.__path__[0]) / "envs/mujoco/assets/ant.xml", tmp_path)
    shutil.copy(ROOT / "examples" / "ant_walk.yaml", tmp_path)
    (tmp_path / "ant_test.yaml").write_text(blocks("robots.md", "yaml")[0])
    draft, check, train = re.findall(r"^robustrl (.*)", "".join(blocks("robots.md", "sh")), re.MULTILINE)
    short = " --set task_options.duration=0.2"
    for command in (draft, check, f"{train} --set steps=640 --set rollout=320{short}", f"check ant_test.yaml{short}"):
        result = robustrl(*shlex.split(command))
        assert result.returncode == 0, result.stderr


def test_the_gymnasium_example_runs():
    exec(blocks("gymnasium.md", "python")[0], names := {})
    assert names["observation"] in names["env"].observation_space


@pytest.mark.parametrize(
    "page", ["scenarios.md", "shifts.md", "verdicts.md", pytest.param("attacks.md", marks=pytest.mark.slow)]
)
def test_the_example_scenarios_are_valid(page, robustrl, scenario_file):
    scenario = {"task": "g1/walk", "policy": "g1_walk"} | yaml.safe_load(blocks(page, "yaml")[0])
    assert robustrl("check", scenario_file(**scenario)).returncode == 0


@pytest.mark.parametrize("name", shipped("scenarios"))
def test_a_shipped_scenario_suits_its_task_and_policy_and_says_what_it_is(name):
    if load_scenario(name).task.startswith("libero") and not importlib.util.find_spec("libero"):
        pytest.skip("needs hf-libero")
    brief = ["task_options.duration=0.2"] * bool(load_scenario(name).level)  # a level calibrates on whole episodes
    assert Runner.load(load_scenario(name, brief)).plan.scenario.description
