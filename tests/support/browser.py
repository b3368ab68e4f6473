"""A report in headless Chromium, with no network, and under the page's own policy."""

import base64
import hashlib
import html
import json
import os
import re
import shutil
import subprocess

import pytest

HELPERS = """
const box = element => element.getBoundingClientRect(), all = query => [...document.querySelectorAll(query)];
const sleep = ms => new Promise(done => setTimeout(done, ms));"""
FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update "
    "disable-sync no-proxy-server enable-logging=stderr virtual-time-budget=5000 allow-file-access-from-files"
)


def probed(out, probe, width=1280):
    """What the script `probe` returns. The page lies in a frame, since a window cannot be as narrow as a phone."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs Chromium")
    script = f"{HELPERS}\n(async () => {{{probe}}})().then(facts => parent.postMessage(facts, '*'));"
    allowed = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page, policies = re.subn("; script-src ", f"; script-src 'sha256-{allowed}' ", (out / "report.html").read_text())
    assert policies == 1
    (out / "probed.html").write_text(page.replace("</body>", f"<script>{script}</script></body>"))
    (out / "frame.html").write_text(
        "<script>onmessage = event => document.body.textContent = 'FACTS' + JSON.stringify(event.data)</script>"
        f"<iframe src=probed.html width={width} height=800></iframe>"
    )
    command = [chromium, *(f"--{flag}" for flag in FLAGS.split()), "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += [
        f"--user-data-dir={out / 'profile'}",
        "--window-size=1400,1000",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    shown = subprocess.run(
        [*command, "--dump-dom", (out / "frame.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    assert not [line for line in shown.stderr.splitlines() if ":CONSOLE" in line]
    return json.loads(html.unescape(re.search(r"FACTS(\{.*\})", shown.stdout)[1]))


LAYOUT = """
const size = text => parseFloat(getComputedStyle(text).fontSize) * (text.ownerSVGElement?.getScreenCTM().a ?? 1);
const overlap = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 2 && b.top < a.bottom - 2;
const crowded = all("svg").filter(svg => {
  const boxes = [...svg.querySelectorAll("text")].map(box);
  return boxes.some((a, i) => boxes.slice(0, i).some(b => overlap(a, b)));
});
return {
  title: document.title, text: document.body.innerText, scripts: all("script:not([type])").length - 2,
  fetched: performance.getEntriesByType("resource").length + all("[src], [href]:not(use)").length,
  verdict: box(document.getElementById("verdict")).bottom, height: document.body.scrollHeight,
  sideways: document.documentElement.scrollWidth > innerWidth, plots: all("svg").length, crowded: crowded.length,
  smallest: Math.min(...all("svg text, td").filter(each => box(each).width).map(size)), tips: all(".tip title").length,
};"""


def readable(out, width=1280):
    facts = probed(out, LAYOUT, width)
    assert (facts["scripts"], facts["fetched"], facts["sideways"], facts["crowded"]) == (0, 0, False, 0)
    assert facts["verdict"] < (400 if width > 1000 else 800) and facts["smallest"] >= (10 if width > 1000 else 9)
    return facts
