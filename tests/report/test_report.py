"""The page, as a browser with no network lays it out; and the exports."""

import pytest
from browser import probed, readable
from matplotlib.figure import Figure
from runs import rows
from studies import DELAY, NOISE, cartpole, swept

from robustrl_ros.report import plots
from robustrl_ros.report.blocks import Listing
from robustrl_ros.report.export import export_page, latex, markdown
from robustrl_ros.report.publishing import publish
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.results.summary import ConditionSummary, read_summary

HOSTILE = ["<script>document.title='run'</script>", "=1+1", "$x^$ <img src=//127.0.0.1:1/a>"]
SORTING = """
const table = all("table").find(each => each.tBodies[0].rows.length >= 900 && /dose/.test(each.tHead.innerText));
const heading = [...table.tHead.rows[0].cells].at(-1), cells = () => [...table.querySelectorAll("td:last-child")];
const shown = () => cells().filter(cell => box(cell).height).map(cell => cell.textContent);
const folded = shown().length;
table.parentElement.nextElementSibling.click();
heading.click();
const rising = shown();
heading.click();
return { folded, rising, falling: shown() };"""


def test_two_conditions_are_readable(tmp_path):
    swept(cartpole(DELAY), tmp_path, report=True)
    facts = readable(tmp_path)
    assert (
        facts["tips"]
        and facts["plots"] == 1 + 5
        and f"robustrl replay {tmp_path} --video --trust-code --row" in facts["text"]
    )


@pytest.mark.slow
def test_a_thousand_conditions_are_readable_and_names_stay_text(tmp_path):
    policies = dict.fromkeys([*HOSTILE, *(f"policy {n}" for n in range(7))], "balancers:Steady")
    shifts = [NOISE | {"name": f"noise {n}", "severities": [0.1 * k for k in range(1, 12)]} for n in range(9)]
    summary = swept(cartpole(*shifts, policies=policies, steps=12, episodes=2), tmp_path, report=True)
    assert len(summary["conditions"]) == 1000
    assert {row["policy"] for row in rows(tmp_path)} >= {HOSTILE[0], "'=1+1"}
    assert not any(cell.startswith("=") for row in rows(tmp_path) for cell in row.values())
    facts = readable(tmp_path)
    assert facts["title"] != "run" and all(name in facts["text"] for name in HOSTILE)
    assert facts["height"] < 12 * 800
    sorting = probed(tmp_path, SORTING)
    figures = [float(cell.split()[0]) for cell in sorting["rising"]]
    assert sorting["folded"] == 15 and len(figures) == 990 and figures == sorted(figures) and figures[0] < figures[-1]
    assert float(sorting["falling"][0].split()[0]) == figures[-1]


def test_figures_export_as_pdf_and_tables_as_markdown_and_latex(tmp_path):
    swept(cartpole(NOISE), tmp_path)
    page = publish(tmp_path, read_manifest(tmp_path), read_summary(tmp_path))
    files = {path.name: path.read_bytes() for path in export_page(page, tmp_path / "paper")}
    assert files["noise.pdf"].startswith(b"%PDF") and files["shift-by-policy.pdf"].startswith(b"%PDF")
    assert files["conditions.md"].count(b"\n") == 2 + 5 and files["conditions.tex"].count(b"\\\\\n") == 1 + 5


def test_a_name_stays_text_in_an_exported_table():
    listing = Listing("", ["name"], [[r"a|b <i> [x](y) \input{z} 5% ± _"]])
    assert markdown(listing).splitlines()[2] == r"| a\|b \<i\> [x\](y) \\input{z} 5% ± \_ |"
    assert r"\textbackslash{}input\{z\} 5\% $\pm$ \_" in latex(listing)


def test_a_compounds_ticks_stand_under_its_points():
    own = ConditionSummary(episodes=2, metrics={"return": {"mean": 1.0, "low": 0.5, "high": 1.5, "n": 2}}, readings={})
    plot = plots.curves("compound", "ratio", {"a": [(0, own), (1, own)]}, {"return": ("return", 1)}, ["nominal", "all"])
    plot.draw(figure := Figure())
    assert list(figure.axes[0].get_xticks()) == list(figure.axes[0].lines[0].get_xdata()) == [0, 100]
