"""docs/tutorial.md works as typed, with no file but the repository's."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from conftest import ROBUSTRL, ROOT

from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import load_scenario

PAGE = (ROOT / "docs" / "tutorial.md").read_text()
INSTALL, *STEPS = re.findall(r"```sh\n(.*?)```\s*(?:```text\n(.*?)```)?", PAGE, re.DOTALL)
"""Each block of commands, and the lines that the page says it prints."""


def single_spaced(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_it_installs_what_make_demo_does():
    create, activate, install = INSTALL[0].splitlines()
    makefile = (ROOT / "Makefile").read_text().replace("$(PYTHON)", "python3").replace("$(BIN)/", "")
    assert f"\t{create}\n" in makefile
    assert activate == f". {create.split()[-1]}/bin/activate"
    assert f"\t{install}\n" in makefile.partition("\n.venv/.demo:")[2].partition("\n\n")[0]


def test_its_commands_print_what_it_shows_and_leave_the_files_that_it_names(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    activated = os.environ | {"PATH": f"{Path(ROBUSTRL).parent}:{os.environ['PATH']}"}
    for commands, shown in STEPS:
        result = subprocess.run(
            ["bash", "-ec", commands], cwd=tmp_path, env=activated, capture_output=True, text=True, timeout=180
        )
        assert result.returncode == 0, result.stderr
        printed = "\n".join(single_spaced(result.stdout))
        assert shown and all(line in printed for line in single_spaced(shown)), result.stdout
    (report,) = re.findall(r"`(results/\S+)`", PAGE)
    assert "holds to 80 ms" in (tmp_path / report).read_text()
    assert (tmp_path / report).with_name("episodes.csv").is_file()


def test_the_export_acts_as_the_bundled_policy_does():
    def trajectory(policy):
        runner = Runner.load(load_scenario("g1_walk", [f"policy={policy}", "task_options.duration=0.5"]))
        return runner.episodes(NOMINAL, [0])[0]["trajectory_hash"]

    assert trajectory(ROOT / "examples" / "g1_export") == trajectory("g1_walk")
