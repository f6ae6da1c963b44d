"""Retakes these pictures on the demo notebook, with model-written replies.

python -m docs.images.retake [FOLDER]    FOLDER also gets dark and narrow shots of every view.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageOps
from playwright.sync_api import expect, sync_playwright

import reasonix_nb.lab
from reasonix_nb.lab.demo.script import practice_server
from tests.agent.plans import HARVEST, THINKS
from tests.browser.jupyter import Jupyter, Notebook

KEPT = ("review", "panel", "plan")
WIDE, NARROW = {"width": 960, "height": 1700}, {"width": 480, "height": 2400}
STEPS = (
    "This keeps every result.\n\n1. Parse `date` once, where the file is read\n"
    "2. Add a table of loaves by shop and month\n3. Plot the three shops on **one** figure"
)


def shoot(book, index, name, folder):
    def take(path):
        book.cell(index).scroll_into_view_if_needed()
        book.page.mouse.move(0, 0)
        book.page.wait_for_timeout(1000)
        book.output(index).locator(".jp-OutputArea-output").last.screenshot(path=path)

    def theme(shade):
        book.command("apputils:change-theme", theme=f"JupyterLab {shade}")
        book.page.wait_for_selector(
            f"body[data-jp-theme-name='JupyterLab {shade}']", state="attached"
        )
        expect(book.page.locator("#jupyterlab-splash")).to_have_count(0)

    if name in KEPT:
        take(path := Path(__file__).with_name(f"{name}.png"))
        framed = ImageOps.expand(Image.open(path), 16, "white")
        framed.quantize(255, Image.Quantize.MAXCOVERAGE, dither=0).save(path, optimize=True)
    if folder:
        take(folder / f"{name}-light.png")
        theme("Dark")
        take(folder / f"{name}-dark.png")
        book.page.set_viewport_size(NARROW)
        take(folder / f"{name}-narrow.png")
        book.page.set_viewport_size(WIDE)
        theme("Light")


def tour(book, server, folder):
    book.command("notebook:run-all-cells")
    book.finish(9)
    book.start(11)
    book.click("Approve")
    book.finish(11)
    shoot(book, 11, "transcript", folder)
    book.start(13)
    expect(book.output(13)).to_contain_text("Apply these edits?")
    shoot(book, 13, "review", folder)
    book.click("Approve")
    book.finish(13)
    book.click("Run them")

    book.run(panel := book.add("%reasonix panel"))
    book.page.get_by_placeholder("Ask about this notebook").fill("Which shop does rain hurt most?")
    book.click("Send")
    expect(book.output(panel)).to_contain_text("Running cost over 3 requests")
    shoot(book, panel, "panel", folder)

    server.add(THINKS, HARVEST, STEPS)
    book.run(plan := book.add("%%reasonix --harvest\nWhy do sales dip in March?"))
    for button, outcome in ("Done", "✓ done"), ("Pursue", "to pursue"), ("Rule out", "ruled out"):
        book.output(plan).get_by_role("button", name=button).first.click()
        expect(book.output(plan)).to_contain_text(outcome)
    book.output(plan).locator("summary", has_text="Rain caused").click()
    shoot(book, plan, "plan", folder)
    book.run(steps := book.add("%%reasonix plan\nHow would you tidy the figures?"))
    shoot(book, steps, "checklist", folder)


def main(folder):
    with (
        tempfile.TemporaryDirectory() as scratch,
        practice_server() as server,
        Jupyter(sys.executable, Path(scratch)) as jupyter,
        sync_playwright() as playwright,
    ):
        project = jupyter.prepare("demo", server.url)
        files = Path(reasonix_nb.lab.__file__).with_name("demo") / "files"
        shutil.copytree(files, project, dirs_exist_ok=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport=WIDE, device_scale_factor=1.5)
        page.set_default_timeout(90_000)
        tour(Notebook(page, jupyter, project / "bakery.ipynb"), server, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
