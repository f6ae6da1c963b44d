import copy
import random

import pytest

from reasonix_nb.analysis.dataflow import (
    cells_to_refresh,
    flow,
    stale_after,
    stale_variables,
)
from reasonix_nb.notebook.cells import Cell


def notebook(*sources):
    return [Cell(str(n), "code", source) for n, source in enumerate(sources)]


def edited(*sources):
    """Before and after; a pair of sources is an edit, and None is no cell."""
    pairs = [source if isinstance(source, tuple) else (source, source) for source in sources]
    sides = (notebook(*side) for side in zip(*pairs, strict=True))
    return [[cell for cell in side if cell.source is not None] for side in sides]


def ids(cells):
    return "".join(cell.id for cell in cells)


@pytest.mark.parametrize(
    ("source", "defines", "uses", "mutates"),
    [
        ("a = b + 1\nprint(a)", "a", "b", ""),
        ("a = [x for x in b if (c := x)]", "c a", "b", ""),
        ("def f(x, y=a):\n    return x + b", "f", "a b", ""),
        ("class C:\n    a = a\n    b = 1\n    c = b", "C", "a", ""),
        ("a['x'] = 1; b.c += 1; del d[0]", "", "a b d", "a b d"),
        ("a.dropna(inplace=True); b.dropna(); c.append(1); d.head()", "", "a b c d", "a c"),
        ("for row in rows:\n    row.pop()", "row", "rows", "rows"),
        ("%time a = f(b)\n%timeit c = d\n!cat {e}", "a", "b d e f", ""),
        ("a = df.query('x > @limit')", "a", "df limit", ""),
        ("%%bash --out text\nls", "text", "", ""),
    ],
)
def test_what_a_cell_defines_uses_and_mutates(source, defines, uses, mutates):
    assert [" ".join(names) for names in flow(notebook(source)[0])] == [defines, uses, mutates]


ONE = ("a = 1", "a = 2")
NUMPY = "import numpy as np"


@pytest.mark.parametrize(
    ("sources", "stale"),
    [
        ([ONE, "b = a", "c = b + 1", "d = 4"], "12"),
        ([ONE, "a = 5", "a"], ""),
        ([ONE, "if c: a = 5", "a"], "12"),
        ([ONE, "if c: a = 5\nelse: a = 6", "a"], ""),
        ([("a = 1", "a = (1)  # one"), "a"], ""),
        ([("a = 1\nb = 1", "a = 2\nb = 1"), "a", "b"], "1"),
        ([(NUMPY, f"import os\n{NUMPY}"), "np.pi"], ""),
        (["def f(): return g()", "def g(): return a", ONE, "f()"], "3"),
        (["class C:\n  def m(self): return a", "c = C()", ONE, "c.m()"], "3"),
        ([ONE, "s.map(lambda x: x + a)"], "1"),
        (["a = []", (None, "a.append(1)"), "len(a)"], "2"),
        (["a = []", "b = a", ("b.append(1)", None), "len(a)"], "3"),
        (["a = []", "def f(x): x.append(1)", (None, "f(a)"), "len(a)"], "3"),
        (["def f():\n  global a\n  a = 2", "a = 1", (None, "f()"), "a"], "3"),
        ([NUMPY, (None, "np.sort(a)\npass"), "np.pi"], ""),
        ([NUMPY, ("np.random.seed(1)", "np.random.seed(2)"), "np.random.rand()", "np.pi"], "2"),
        ([("a.to_csv('t.csv')", "b.to_csv('t.csv')"), "c = pd.read_csv('t.csv')"], "1"),
        ([("%run a.py", "%run b.py"), "helper()", "print(1)"], "1"),
        ([("a = 1", None), "a", "%reasonix why is a so?"], "1"),
    ],
)
def test_an_edit_makes_stale_the_cells_whose_inputs_it_changes(sources, stale):
    assert ids(stale_after(*edited(*sources))) == stale


def test_a_move_makes_cells_stale_only_if_it_changes_what_they_read():
    first, second, use, other = before = notebook("a = 1", "a = 2", "a", "b = 1")
    assert stale_after(before, [first, use, second, other]) == [use]
    assert stale_after(before, [other, first, second, use]) == []


def test_stale_variables_are_those_changed_or_gone():
    before, after = edited(ONE, "b = a + 1", ("c = 1", None), "d = 1", (None, "e = 1"))
    assert stale_variables(before, after) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("sources", "refresh"),
    [
        (["a = [1]", "b = 1", ("a.append(2)", "a.append(3)"), "len(a)"], "023"),
        (["a = [1]", "a.append(2)", (None, "a.append(3)")], "2"),
        (["a = 1", ("b = a", "b = a + 1"), "a = 2"], "012"),
        (["a = 1", "b = 1", ("a = 2", None)], "0"),
        ([NUMPY, "a = 1", ("np.abs(a)", "np.exp(a)"), "a"], "2"),
        ([NUMPY, "np.random.seed(0)", ("np.random.rand(1)", "np.random.rand(2)")], "12"),
        (["a = 1", "del a"], ""),
    ],
)
def test_a_refresh_rebuilds_what_it_needs_and_no_more(sources, refresh):
    assert ids(cells_to_refresh(*edited(*sources))) == refresh


STATEMENTS = [
    "{x} = [{n}]",
    "{x} = {y} + [{n}]",
    "{x}.append({n})",
    "{x}[0] = len({y})",
    "{x}.extend({y}[:2])",
    "{x} = {y}",
    "{x} += [{n}]",
    "if len({y}) % 2:\n    {x} = [{n}]",
    "def f():\n    return {y} + [{n}]",
    "{x} = f()",
    "grow({x})",
]
START = "a = [0]; b = [0]; c = [0]\ndef f(): return [0]\ndef grow(v): v.append(0)"


def run(cells, variables):
    for cell in cells:
        exec(cell.source, variables)
    return {name: copy.copy(variables[name]) for name in "abc"}


def test_a_refreshed_kernel_matches_a_fresh_run():
    for seed in range(1500):
        rng = random.Random(seed)

        def source(rng=rng):
            return "\n".join(
                text.format(x=rng.choice("abc"), y=rng.choice("abc"), n=rng.randrange(9))
                for text in rng.choices(STATEMENTS, k=rng.randint(1, 2))
            )

        sources = [source() for _ in range(5)]
        at = rng.randrange(5)
        sources[at] = rng.choice([(sources[at], source()), (None, source()), (source(), None)])
        before, after = edited(START, *sources)
        kernel = {}
        actual, expected = run(before, kernel), run(after, {})
        differing = {name for name in actual if actual[name] != expected[name]}
        assert differing <= set(stale_variables(before, after)), sources
        assert run(cells_to_refresh(before, after), kernel) == expected, sources
