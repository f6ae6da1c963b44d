import pytest

from reasonix_nb.analysis.lint import lint
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.ipynb.file import read_cells

NUMPY = "import numpy as np"
PLOT = """\
{0} = table[table.kind == "{0}"].groupby("year").size()
axes = {0}.plot(kind="bar", figsize=(8, 4), color="red")
axes.set_title("{0} by year", fontsize=14)
axes.set_xlabel("Year")
axes.legend(loc="best", ncol=len({0}) // 2 + 1)
axes.figure.savefig("{0}.png", dpi=300)
"""


def findings(*sources, counts=None, variables=None):
    counts = counts or [None] * len(sources)
    pairs = enumerate(zip(sources, counts, strict=True))
    cells = [Cell(f"id{n}", "code", source, count=count) for n, (source, count) in pairs]
    return [(found.cell, found.line, found.rule) for found in lint(cells, variables)]


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        (["1\nprint(a)", "a", "a = 1"], (1, 2, "use-before-definition")),
        (["a = a + 1"], (1, 1, "use-before-definition")),
        (["def f(): return a", "1\nf()", "a = 1"], (2, 2, "use-before-definition")),
        (["class C:\n    def m(self): return a", "C().m()"], (2, 1, "undefined-name")),
        (["%time print(a)"], (1, 1, "undefined-name")),
        (["for n in [1]:\n    total += n"], (1, 2, "use-before-definition")),
        (["a = 1", "del a", "a"], (3, 1, "undefined-name")),
        (["a = (", "a"], (1, 1, "syntax-error")),
        (["import os\nimport re", "os.sep"], (1, 2, "unused-import")),
        (["import os", "def f(os): return os"], (1, 1, "unused-import")),
        ([NUMPY, "np.random.rand()", "np.random.seed(0)"], (2, 1, "unseeded-random")),
        ([NUMPY, "np.random.seed(0)\nnp.random.default_rng()"], (2, 2, "unseeded-random")),
        (["from random import choice", "def f(): choice([1])", "f()"], (3, 1, "unseeded-random")),
        (["from sklearn.cluster import KMeans as K", "K(3)"], (2, 1, "unseeded-random")),
        (["df = 1", "df.dropna().sample(frac=0.5)"], (2, 1, "unseeded-random")),
        (["df = 1", "df.sample(5)"], (2, 1, "unseeded-random")),
        (["a = 1", *["a = a.dropna().T\nprint(a.x * 2)"] * 2], (3, 1, "duplicate-code")),
        (["table = 1", PLOT.format("cats"), PLOT.format("dogs")], (3, 1, "duplicate-code")),
    ],
)
def test_each_problem_is_reported_once_on_its_line(sources, expected):
    assert findings(*sources) == [expected]


@pytest.mark.parametrize(
    "sources",
    [
        ["def f(): return a", "a = 1", "f()"],
        ["for n in range(3):\n    if n: print(last)\n    last = n"],
        ["try:\n    a\nexcept NameError:\n    a = 1"],
        ["class C:\n    def m(self): return a", "c = C()", "a = 1", "c.m()"],
        ["def f(): return a", "callbacks = [f]", "a = 1"],
        ["from math import *", "pi"],
        ["%run setup.py", "helper()"],
        ["%store -r a", "a"],
        ["%%sql rows <<\nselect 1", "rows"],
        ["!echo $HOME {nothing}", "ls", "display(_, In)"],
        ["usage = %reasonix usage", "usage", "%%reasonix\nwhy (", "%load_ext reasonix_nb"],
        ["import os", "!ls {os.sep}"],
        ["import os  # noqa", "import hvplot.pandas", "from __future__ import annotations"],
        ["from pathlib import Path", "def f(p: 'list[Path]'): pass"],
        [NUMPY, "np.random.seed(0)", "np.random.rand(); np.random.default_rng(1).normal()"],
        ["from sklearn.cluster import KMeans", "KMeans(random_state=0)"],
        ["import random", "random.seed(1)\nrandom.sample([1], 1)"],
        ["def setup():\n    global a\n    a = 1", "setup()", "a"],
        ["\n".join(f"print('row', {n}, len('abc'), sep=',')" for n in range(40))],
    ],
)
def test_correct_code_has_no_findings(sources):
    assert findings(*sources) == []


def test_a_name_that_only_the_kernel_has_was_left_by_a_deleted_cell():
    assert findings("a", variables={"a"}) == [(1, 1, "leftover-state")]
    assert findings("a", counts=[4]) == [(1, 1, "leftover-state")]
    assert findings("a", counts=[4], variables=set()) == [(1, 1, "undefined-name")]


def test_counts_show_stale_and_out_of_order_cells():
    assert findings("a = 1", "a", "2", counts=[1, 2, 9]) == []
    assert findings("a = 1", "a", counts=[3, 2]) == [(2, 1, "out-of-order"), (2, 1, "stale-cell")]
    assert (2, 1, "out-of-order") in findings("a = 1", "a", "a = 2", counts=[1, 3, 2])
    assert findings("%reasonix lint", "1", counts=[2, 1]) == []


def test_positions_count_every_cell_and_messages_hold_no_ids():
    cells = [Cell("c7", "markdown", "a"), Cell("c8", "code", "a"), Cell("c9", "code", "a = 1")]
    (found,) = lint(cells)
    assert (found.cell, found.cell_id) == (2, "c8")
    assert found.message == "`a` is not defined until cell 3."


def test_only_the_broken_corpus_notebook_has_fatal_findings(test_data):
    fatal = {"syntax-error", "undefined-name", "use-before-definition", "leftover-state"}
    for path in test_data.glob("corpus/run/**/*.ipynb"):
        assert not fatal & {found.rule for found in lint(read_cells(path))}, path.name
    (path,) = test_data.glob("corpus/broken/overfit*/*.ipynb")
    assert fatal & {found.rule for found in lint(read_cells(path))}
