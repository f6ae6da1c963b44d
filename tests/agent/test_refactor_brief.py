"""`refactor` asks only for what can be done without changing a result."""

import pytest

from reasonix_nb.analysis.brief import refactor_brief
from reasonix_nb.analysis.lint import lint
from reasonix_nb.notebook.cells import Cell
from tests.support import last_said, write

COPIED = "a = a.dropna().T\nprint(a.x * 2)"


def notebook(*sources, **last):
    cells = [Cell(f"c{n}", "code", source) for n, source in enumerate(sources[:-1], 11)]
    return [*cells, Cell("c20", "code", sources[-1], **last)]


def tagged(tag):
    return {"metadata": {"tags": [tag]}}


def test_obeying_the_brief_on_unseeded_draws_is_verified_as_the_same(server, agent_on):
    draw = "import random\nx = random.random()"
    agent = agent_on(f"import os\n{draw}", mode="auto", allow_unprotected=True)
    server.add(write("c1", draw), "Tidied.")
    assert agent.refactor().verdict == "same"
    assert "`os` is imported" in last_said(server)
    assert "no seed" not in last_said(server)
    assert list(agent.lint().rule) == ["unseeded-random"]


@pytest.mark.parametrize(
    "cells",
    [
        notebook("import random\nrandom.random()"),
        [Cell("c1", "code", "a = 1", count=3), Cell("c2", "code", "a", count=2)],
        notebook("a"),
        notebook("a", count=1),
        notebook("a = a + 1"),
        notebook("a = ("),
        notebook("if False: print(a)", "a = 1"),
        notebook("import helpers"),
        notebook("import this"),
        notebook("import seaborn"),
        notebook("import urllib\nfrom urllib import request", "urllib.request.urlopen"),
        notebook("import os", "%run -i script.py"),
        notebook("import os", extra=tagged("raises-exception")),
        notebook("a = 1", COPIED, COPIED, extra=tagged("skip-execution")),
    ],
)
def test_a_finding_whose_fix_may_change_a_result_is_left_to_lint(cells):
    assert lint(cells)
    assert refactor_brief(cells) == []


def test_the_brief_names_cells_as_the_model_knows_them():
    assert refactor_brief(notebook("import numpy as np\nb", "a = b = 1", COPIED, COPIED)) == [
        "c11: `np` is imported and never used.",
        "c11: `b` is not defined until c12.",
        "c20: Lines 1-2 have the same steps as c13 from line 1.",
    ]
