import shutil

import pytest
from playwright.sync_api import expect

from benchmarks.cache_lessons import LESSONS

pytestmark = pytest.mark.slow


@pytest.fixture
def run_all(lab):
    def run_all(name):
        folder = shutil.copytree(LESSONS, lab.folder / "notebooks")
        notebook = lab(folder / f"{name}.ipynb")
        last = notebook.add("'the ' + 'end'")
        notebook.command("notebook:run-all-cells")
        expect(notebook.output(last)).to_contain_text("the end")
        return notebook

    return run_all


@pytest.mark.parametrize("name", ["verified-refactor", "reasoning-as-a-plan", "audit-your-agent"])
def test_run_all_reaches_the_end_without_asking_anything(run_all, name):
    notebook = run_all(name)
    assert "Not yet" in str(notebook.js("model.cells.map(cell => cell.getOutputs?.())"))


def test_the_tour_edits_its_own_cell_in_place(run_all):
    assert any(source.startswith("weather = ") for source in run_all("tour").sources())


def test_the_what_if_widget_redraws_on_a_click(run_all):
    notebook = run_all("prefix-caching")
    widget = notebook.output(notebook.sources().index("lab.what_if()"))
    expect(widget).to_contain_text("1.00×")
    widget.get_by_label("Clock in the system prompt").check()
    expect(widget).to_contain_text("0.0% of prompt tokens hit")
