import html
import json
import os
import re
import shutil
import subprocess

import pytest

from skysift.output.directory import list_files

# Clicks the page's controls, and writes the resulting state to the title as JSON.
INTERACTION_SCRIPT = """<script>
addEventListener("load", () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const shown = (selector) => all(selector).filter((each) => each.checkVisibility());
  const press = (text) => all("button").find((each) => each.textContent === text).click();
  const ranks = () => all("tr.expandable").map((row) => row.cells[0].textContent).join("");
  const views = () => shown("[data-view]").map((each) => each.dataset.view);
  const seen = { first: views(), open: [shown("svg").length] };
  press("galactic");
  press("multiscale");
  seen.then = views();
  press("2");
  seen.open.push(shown("svg").length);
  seen.ranks = [ranks()];
  for (const heading of ["Test statistic", "Test statistic", "RA\\u00a0(°)"]) {
    press(heading);
    seen.ranks.push(ranks());
  }
  seen.broken = all("img").filter((image) => !image.naturalWidth).length;
  seen.fetched = performance.getEntriesByType("resource").length;
  seen.scripts = document.scripts.length;
  seen.channel = all("tr.expandable td.long").map((cell) => cell.textContent);
  seen.overflows = document.documentElement.scrollWidth > innerWidth;
  document.title = JSON.stringify(seen);
});
</script>"""


def test_report_starts_with_answer_and_has_no_external_urls(result_directory):
    page = (result_directory / "report.html").read_text(encoding="utf-8")
    assert page.index("BLIND") < page.index("Evidence of an excess") < page.index("<h2>")
    assert "<script>alert" not in page
    assert all(url.startswith(("data:", "#")) for url in re.findall(r'(?:src|href)="(.{6})', page))
    for path in (result_directory / "figures").glob("*.png"):
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")


def test_the_command_rebuilds_the_same_report(result_directory, tmp_path, command):
    directory = shutil.copytree(result_directory, tmp_path / "out")
    shutil.rmtree(directory / "figures")
    (directory / "report.html").unlink()
    assert command("report", directory)[0] == 0
    assert list_files(directory) == list_files(result_directory)
    for name in ("report.html", "result.json"):
        assert (directory / name).read_bytes() == (result_directory / name).read_bytes()


def test_the_report_works_in_a_browser(result, result_directory, tmp_path):
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (browser := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("no Chromium is on PATH")
    page = tmp_path / "report.html"
    page.write_bytes((result_directory / "report.html").read_bytes() + INTERACTION_SCRIPT.encode())
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", "--window-size=500,900", "--dump-dom"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    process = subprocess.process([browser, *flags, page.as_uri()], capture_output=True, timeout=180)
    observed = json.loads(
        html.unescape(re.search("<title>(.*)</title>", process.stdout.decode())[1])
    )
    assert result.candidates[2].channel in observed.pop("channel")
    assert observed == {
        "first": ["candidates equatorial"],
        "then": ["multiscale galactic"],
        "open": [1, 2],
        "ranks": ["1324", "4321", "1234", "1324"],
        "broken": 0,
        "fetched": 0,
        "scripts": 2,
        "overflows": False,
    }
