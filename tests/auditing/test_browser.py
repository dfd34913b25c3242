"""The report in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
LABEL = "<img src=x>$\\frac$ & co"

# The report allows no script, so a page around it does the looking.
INSPECTOR = """<!DOCTYPE html>
<iframe src="out/report.html" width="1200" height="800" onload="inspect(this)"></iframe><pre></pre>
<script>
function inspect(frame) {
  const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
  const overflows = () => page.documentElement.scrollWidth > page.documentElement.clientWidth;
  const seen = {
    headline: page.querySelector("main > :first-child h2").innerText,
    verdictBottom: page.querySelector("#verdict").getBoundingClientRect().bottom,
    findings: all("article").map(each => each.id),
    deadLinks: all(".index a").filter(link => !page.getElementById(link.hash.slice(1))).length,
    redCells: all(".matrix .differs").map(cell => [cell.title, cell.innerText]),
    chartWidths: all("figure svg").map(chart => chart.getBoundingClientRect().width),
    chartTexts: all("svg text").map(each => each.textContent),
    foreign: all("script, img, link, iframe").length,
    overflowsWide: overflows(),
  };
  frame.width = 400;
  frame.getBoundingClientRect();
  seen.overflowsNarrow = overflows();
  document.querySelector("pre").textContent = JSON.stringify(seen);
}
</script>"""


def inspect(folder):
    (folder / "inspector.html").write_text(INSPECTOR, encoding="utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *QUIET.split(), *as_root, f"--user-data-dir={folder / 'profile'}"]
    command += ["--allow-file-access-from-files", "--dump-dom", (folder / "inspector.html").as_uri()]
    page = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", page)[1]))


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")
def test_the_report_leads_with_its_verdict_and_shows_data_as_text(bed, tmp_path):
    bed.set("Flood", 21, label=LABEL)
    audit = bed.audit(out=tmp_path / "out")
    seen = inspect(tmp_path)
    assert seen["headline"] == "21 of 840 labels (2.5%) disagree with pack"
    assert seen["verdictBottom"] < 800
    assert seen["findings"] == [finding.check for finding in audit.findings]
    assert seen["redCells"] == [[f"{LABEL} → Flood", "21"]]
    assert [width > 900 for width in seen["chartWidths"]] == [True]
    assert {LABEL, "Guessing", "10:00"} <= set(seen["chartTexts"])
    assert not any(seen[fault] for fault in ("deadLinks", "foreign", "overflowsWide", "overflowsNarrow"))
