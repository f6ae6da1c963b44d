"""Cells that need a value from a Reasonix line are skipped with it."""

import pytest

from reasonix_nb.verification.skipping import dependents

USAGE = "table = %reasonix usage"


@pytest.mark.parametrize(
    ("cells", "skipped"),
    [
        ([USAGE, "table.cost.sum()", "x = 1"], [1]),
        ([USAGE, "cost = table.cost", "total = cost.sum()", "print(total)"], [1, 2, 3]),
        ([f"{USAGE}\ntotal = table.cost.sum()", "print(total)"], [0, 1]),
        ([f"x = 1\n{USAGE}", "print(x)"], []),
        ([f"table = None\nif True:\n    {USAGE}", "print(table)"], [1]),
        ([USAGE, "table = 1", "print(table)"], []),
        (["table = 1", "print(table)", USAGE], []),
        (["def cost(): return table.cost", USAGE, "cost()"], [2]),
        (["costs = []", USAGE, "costs.append(table)", "len(costs)"], [2, 3]),
        ([USAGE, "table.to_csv('t.csv')", "import pandas as pd\npd.read_csv('t.csv')"], [1, 2]),
        (["class C: pass", "C.table = %reasonix usage", "C.table"], [2]),
        (["%%reasonix chat --pro --to answer\nWhy?", "print(answer)"], [1]),
        (["%reasonix --to=answer Why?", "print(answer)"], [1]),
        (["x = 1", "%%reasonix\nx = %reasonix usage fails", "print(x)"], []),
        (["x = 1", "%reasonix what does --to x mean?", "print(x)"], []),
    ],
)
def test_the_cells_that_depend_on_a_reasonix_line_are_found(project, cells, skipped):
    assert dependents(project.cells(cells)) == skipped


def test_the_other_cells_are_checked_and_a_note_names_the_skipped(project):
    cells = [USAGE, "total = table.cost.sum()", "print(total)"]
    report = project.check([*cells, "x = 2"], [*cells, "x = 1 + 1"])
    assert report.verdict == "same"
    assert "Reasonix line: cell 2, cell 3" in report.text()


def test_an_edit_to_a_skipped_cell_never_ran(project):
    report = project.check(["x = 1", USAGE, "table.cost"], ["x = 1", USAGE, "table.hit"])
    assert [line.code for line in report.unrun] == ["table.hit"]
