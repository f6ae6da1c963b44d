import ast
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reasonix_nb.analysis.syntax import imported_packages, parse, syntax_error
from reasonix_nb.notebook.cells import Cell


def names(source):
    nodes = ast.walk(parse(source))
    return {(n.id, n.lineno) for n in nodes if isinstance(n, ast.Name) and n.id != "get_ipython"}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("\n\n%matplotlib inline\nx", {("x", 4)}),
        ("!echo a \\\n  b \\\n  c\nx", {("x", 4)}),
        ("await x", {("x", 1)}),
        ("  x\n  y", {("x", 1), ("y", 2)}),
        ("x.head?", {("x", 1)}),
        ("if x:\n    %time y = z", {("x", 1), ("y", 2), ("z", 2)}),
        ("y = %time f()", {("y", 1), ("f", 1)}),
        ("t = %timeit -n 10 -r3 -o f()", {("t", 1), ("f", 1)}),
        ("\n%%time\n\n!ls $x\ny", {("x", 4), ("y", 5)}),
        ("%%capture --no-stderr out\n%%time\nx", {("out", 1), ("x", 3)}),
        ("files = !ls {a.b} $c '$d' $$e {{f}}", {("files", 1), ("a", 1), ("c", 1)}),
        ("%%bash\nx = $y", set()),
        ("s = '''\n%time x\n'''\n!ls", {("s", 1)}),
        ("a = (b\n% c)\n!ls", {("a", 1), ("b", 1), ("c", 2)}),
        ("pip install pandas", set()),
    ],
)
def test_python_inside_ipython_syntax_keeps_its_line_numbers(source, expected):
    assert names(source) == expected
    assert syntax_error(source) is None


@pytest.mark.parametrize(
    ("source", "start"),
    [
        ("\n!ls\nx = (", "line 3: '(' was never closed: x = ("),
        ("%%time\nx = 1\nfor", "line 3: invalid syntax"),
        ("x = 1\nreturn x", "line 2: 'return' outside function"),
        ("if x:\n    a\n  b", "line 3: unindent"),
        ("x = '\0'", "line 1: "),
        ("(" * 5000, "line 1: "),
    ],
    ids=range(6),
)
def test_a_syntax_error_names_its_line(source, start):
    assert syntax_error(source).startswith(start)


def test_parsing_emits_no_warnings():
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert syntax_error("!ls\nx = '\\d'\nx is 1") is None
    assert not caught


def test_imported_packages_are_top_level_names_outside_strings():
    sources = [
        "import os.path, numpy as np  # import no\nfrom sklearn.svm import SVC\nfrom . import me",
        '%%time\ntry: import polars; import duckdb\nx = """\nimport no\n"""\nbroken(',
        "%%writefile a.py\nimport no",
    ]
    cells = [Cell("a", "code", s) for s in sources] + [Cell("b", "markdown", "import no")]
    assert imported_packages(cells) == ["duckdb", "numpy", "os", "polars", "sklearn"]


PIECES = [*"%!?\\\n\n (){}'$=,;/:x\r\x0c", "%%", "%time ", "%%timeit ", "%%capture ", "if x:", "  "]


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_source_parses_or_is_a_syntax_error(source):
    assert (syntax_error(source) or "line ").startswith("line ")
