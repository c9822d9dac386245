"""The report, a trace page and the Explorer in headless Chromium.

Usage: browser.py LOCKSTEP DIRECTORY. Pages and screenshots go into the directory.
"""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

LOCKSTEP, OUT = sys.argv[1], Path(sys.argv[2]).resolve()

# Whether each text of each diagram lies inside its picture.
FITS = """() => [...document.querySelectorAll('svg.diagram')].every(svg =>
    [...svg.querySelectorAll('text')].every(text => {
        const box = text.getBBox();
        return box.x >= 0 && box.x + box.width <= svg.viewBox.baseVal.width;
    }))"""
DANGLING = """() => [...document.querySelectorAll('a[href^="#"]')]
    .map(a => a.getAttribute('href').slice(1)).filter(id => !document.getElementById(id))"""
BACKGROUND = "() => getComputedStyle(document.body).backgroundColor"


def offline(browser, path, scheme):
    """Opens a file, and fails if it asks for anything else."""
    page = browser.new_page(color_scheme=scheme, viewport={"width": 1400, "height": 1000})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert requests == [path.as_uri()], requests
    assert page.evaluate(FITS)
    assert page.evaluate(DANGLING) == []
    return page


def test_report(browser):
    path = OUT / "report.html"
    # Every model is drawn by the same code.
    subprocess.run([LOCKSTEP, "report", "seam", "callbacks", "--out", path], check=True)
    backgrounds = set()
    for scheme in ["light", "dark"]:
        page = offline(browser, path, scheme)
        backgrounds.add(page.evaluate(BACKGROUND))
        page.screenshot(path=OUT / f"report-{scheme}.png")
        row = page.get_by_role("row").filter(has_text="node-unnamed-originator")
        expect(row).to_be_in_viewport()
        row.get_by_role("link", name="no-gap").click()
        expect(page.locator("section:target h2")).to_contain_text("no-gap")
        expect(page.locator("section:target svg")).to_be_in_viewport()
        page.screenshot(path=OUT / f"counterexample-{scheme}.png")
    assert len(backgrounds) == 2


def test_trace(browser):
    path = OUT / "trace.html"
    check = "check callbacks --design non-idempotent-merge --set scenario=echo --trace-out"
    ran = subprocess.run([LOCKSTEP, *check.split(), path], stdout=subprocess.DEVNULL, check=False)
    assert ran.returncode == 1
    page = offline(browser, path, "light")
    expect(page.locator(".state:visible")).to_have_count(0)
    page.get_by_text("Step through it").click()
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#trace-2 .state")).to_be_visible()
    expect(page.locator(".state:visible")).to_have_count(1)
    page.screenshot(path=OUT / "trace.png", full_page=True)


def test_explorer(browser):
    explore = "explore intents --design forget-on-send-error --listen 127.0.0.1:0"
    with subprocess.Popen(
        [LOCKSTEP, *explore.split()], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            page = browser.new_page(viewport={"width": 1500, "height": 1000})
            page.goto(server.stdout.readline().split()[-1])
            choices = page.locator("h2:text('Next Action Choices') + ul")
            for step, sentence in enumerate(
                [
                    "Init 0",
                    "Alice is asked for a write",
                    "leaves as a commit",
                    "is stored as #1",
                    "The reply to Alice is lost",
                    "Alice reads #1",
                    "Bob reads #1",
                ]
            ):
                choices.get_by_text(sentence).click()
                expect(page.locator("svg.diagram .band")).to_have_count(step)
            expect(page.get_by_text("VIOLATED: agreement")).to_be_visible()
            expect(page.locator("svg.diagram")).to_contain_text("design forget-on-send-error")
            expect(page.locator("svg.diagram")).to_contain_text("scenario=race members=2")
            page.screenshot(path=OUT / "explorer.png")
        finally:
            server.send_signal(signal.SIGTERM)


with sync_playwright() as playwright:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    launched = playwright.chromium.launch(executable_path=chromium)
    for test in [test_trace, test_explorer, test_report]:
        test(launched)
        print(test.__name__, "passed")
