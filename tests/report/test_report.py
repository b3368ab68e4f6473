"""The page, as a browser with no network lays it out; and the exports."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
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
PROBE = """<script>
const box = element => element.getBoundingClientRect(), all = query => [...document.querySelectorAll(query)];
const size = text => parseFloat(getComputedStyle(text).fontSize) * (text.ownerSVGElement?.getScreenCTM().a ?? 1);
const overlap = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 2 && b.top < a.bottom - 2;
const crowded = all("svg").filter(svg => {
  const boxes = [...svg.querySelectorAll("text")].map(box);
  return boxes.some((a, i) => boxes.slice(0, i).some(b => overlap(a, b)));
});
const facts = {
  title: document.title, text: document.body.innerText, scripts: document.scripts.length - 1,
  fetched: performance.getEntriesByType("resource").length + all("[src], [href]:not(use)").length,
  verdict: box(document.getElementById("verdict")).bottom, height: document.body.scrollHeight,
  sideways: document.documentElement.scrollWidth > innerWidth, plots: all("svg").length, crowded: crowded.length,
  smallest: Math.min(...all("svg text, td").filter(each => box(each).width).map(size)),
};
document.body.textContent = "FACTS" + JSON.stringify(facts);
</script>"""


def browsed(out):
    """The page's policy forbids scripts, ours too, so the browser gets a copy without it."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs Chromium")
    page, policies = re.subn(r"<meta http-equiv[^>]*default-src \'none\'[^>]*>", "", (out / "report.html").read_text())
    assert policies == 1
    (out / "probed.html").write_text(page.replace("</body>", f"{PROBE}</body>"))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    command = [chromium, *(f"--{flag}" for flag in flags.split()), "--disable-sync", "--window-size=1280,800"]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", f"--user-data-dir={out / 'profile'}"]
    command += [*["--no-sandbox"] * (os.geteuid() == 0), "--dump-dom", (out / "probed.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    facts = json.loads(html.unescape(re.search(r"FACTS(\{.*\})", shown)[1]))
    assert (facts["scripts"], facts["fetched"], facts["sideways"], facts["crowded"]) == (0, 0, False, 0)
    assert facts["verdict"] < 400 and facts["smallest"] >= 10
    return facts


def test_two_conditions_are_readable(tmp_path):
    swept(cartpole(DELAY), tmp_path, report=True)
    facts = browsed(tmp_path)
    assert facts["plots"] == 1 + 5 and f"robustrl replay {tmp_path} --video --trust-code --row" in facts["text"]


@pytest.mark.slow
def test_a_thousand_conditions_are_readable_and_names_stay_text(tmp_path):
    policies = dict.fromkeys([*HOSTILE, *(f"policy {n}" for n in range(7))], "balancers:Steady")
    shifts = [NOISE | {"name": f"noise {n}", "severities": [0.1 * k for k in range(1, 12)]} for n in range(9)]
    summary = swept(cartpole(*shifts, policies=policies, steps=12, episodes=2), tmp_path, report=True)
    assert len(summary["conditions"]) == 1000
    assert {row["policy"] for row in rows(tmp_path)} >= {HOSTILE[0], "'=1+1"}
    assert not any(cell.startswith("=") for row in rows(tmp_path) for cell in row.values())
    facts = browsed(tmp_path)
    assert facts["title"] != "run" and all(name in facts["text"] for name in HOSTILE)
    assert facts["height"] < 12 * 800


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
