import os
import subprocess
import sys

from playwright.sync_api import expect

from tests.browser.jupyter import Jupyter, Notebook, isolated, lab_options


class Demo(Jupyter):
    def _start(self, python):
        command = [python, "-m", "reasonix_nb", "demo", *lab_options(self.port, self.token)]
        environment = isolated(self.folder) | {"REASONIX_HOME": str(self.home)}
        self.process = subprocess.Popen(
            command,
            cwd=self.folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self.said = self.process.stdout.readline() + self.process.stdout.readline()
        (self.root,) = (self.home / "demo").iterdir()


def test_the_demo_is_fixed_refactored_and_questioned_with_no_key(browser, tmp_path):
    python = os.environ.get("REASONIX_TEST_PYTHON", sys.executable)
    with Demo(python, tmp_path) as demo, browser.new_context() as context:
        assert "practice server" in demo.said
        assert "bakery.ipynb" in demo.api("GET", "..").headers["location"]
        context.set_default_timeout(90_000)
        book = Notebook(context.new_page(), demo, demo.root / "bakery.ipynb")
        book.command("notebook:run-all-cells")
        book.finish(9)
        book.start(11)
        book.click("Approve")
        expect(book.output(9)).to_contain_text("All shops")
        book.finish(11)
        book.start(13)
        expect(book.output(13)).to_contain_text("Approve")
        if not book.output(13).get_by_text("Apply these edits?").count():
            book.click("Approve")  # Where there is no sandbox, verification asks first.
        expect(book.output(13)).to_contain_text("Apply these edits?")
        book.click("Approve")
        expect(book.output(13)).to_contain_text("Same")
        book.finish(13)
        book.click("Run them")
        book.run(15, 17)
        expect(book.output(15)).to_contain_text("replies are scripted")
        expect(book.output(17)).to_contain_text("miss_reason")
        book.output(15).get_by_role("button", name="Harvest the plan").click()
        expect(book.output(15)).to_contain_text("Find the largest fall")
        book.run(check := book.add("show_shop.__name__"))
        expect(book.output(check)).to_contain_text("'show_shop'")
