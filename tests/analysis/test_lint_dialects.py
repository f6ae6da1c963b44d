"""Code that runs where it was written gets no finding about names or syntax."""

import pytest
from IPython.core.interactiveshell import InteractiveShell

from reasonix_nb.analysis.lint import lint
from reasonix_nb.notebook.cells import Cell

DATABRICKS = {"metadata": {"application/vnd.databricks.v1+cell": {}}}


def rules(*sources, **fields):
    cells = [Cell(f"c{n}", "code", source, **fields) for n, source in enumerate(sources)]
    return [found.rule for found in lint(cells)]


@pytest.mark.parametrize(
    "sources",
    [
        ["spark.read.json(dbutils.widgets.get('path'))", "displayHTML(sc.version)"],
        ["%sql\nSELECT *\nFROM trips", "_sqldf.count()"],
        ["%sql\nCOMMIT"],
        ["%sql select fare\nfrom trips"],
        ["%sql select 1\nx = 1", "x"],
        [
            "%md\n# It's a title",
            "%scala\nval x = 1",
            "%sh\nls -l /",
            "%r\nx <- y",
            "%fs\nls dbfs:/",
        ],
        ["#@title Install\n\n%%bash\napt-get install graphviz"],
        ["# Quietly\n%%capture out\nx = 1", "x, out"],
        ["%%bigquery --project mine trips\nSELECT 1", "trips"],
        ["%%capture out --no-stderr\n1", "out.stdout"],
        ["%%capture --no-stdout out --no-display\n1", "out.stdout"],
        ["%%bash --out=text --err errors\nls", "text, errors"],
        ["%timeit -v timing 1", "timing"],
        ["pycat", "pycat notes.py", "man ls", "autoreload 2"],
        ["cd /content/data", "data = 1"],
        ["run helpers.py", "helper()"],
        ["pylab", "plot([1])"],
        ["%Rpull -d frame other", "frame, other"],
        ["%%R -i x -d frame --output a,b\nframe <- x", "frame, a, b"],
        ["for n in [1]:\n    %R -o fit\n    print(fit)"],
        ["%%px --local\nimport numpy as np", "np.pi"],
        ["%%pyinstrument\nfrom math import *", "pi"],
        ["def make():\n    def inner(): return a\n    return inner", "f = make()", "a = 1", "f()"],
        ["def make(): return lambda: a", "f = make()", "a = 1"],
        ["def rows(): yield a", "lazy = rows()", "a = 1"],
        ["async def get(): return a", "pending = get()", "a = 1"],
        ["def f(on):\n    if on: return a", "f(False)", "a = 1"],
        ["def f(on):\n    if not on: return\n    return a", "f(False)", "a = 1"],
        ["def f(): return a", "callbacks = [lambda: f()]", "a = 1"],
        ["def run(f): f()", "@run\ndef setup():\n    global a\n    a = 1", "a"],
        ["class C:\n    def m(self): return pi", "c = C()", "from math import *"],
        ["if True:\n    from math import *\n    print(pi)"],
        ["for n in range(3): last = last + n if n else 0"],
        ["try: del model\nexcept: pass"],
        ["try: unicode\nexcept (NameError, TypeError): unicode = str"],
        ["from contextlib import suppress\nwith suppress(NameError): del model"],
        ["if 'model' in dir(): del model"],
        ["a = 1", "if not a: del a", "a"],
        ["locals().update(a=1)", "a"],
        ["get_ipython().push({'a': 1})", "a"],
        ["try:\n    import google.colab\nexcept ImportError:\n    pass"],
        ["import numpy as np", "formula = 'y ~ np.log(x)'"],
    ],
)
def test_working_code_has_no_findings(sources):
    assert rules(*sources) == []


def test_every_line_magic_of_ipython_may_leave_out_its_percent_sign():
    for name in InteractiveShell().magics_manager.magics["line"]:
        assert rules(name) == [], name
        assert rules(f"{name} 1") == [], name


def test_databricks_defines_its_names_even_where_the_notebook_does_too():
    sources = "sc, table('trips'), spark", "spark = spark.newSession()"
    assert rules(*sources, extra=DATABRICKS) == []


def test_a_count_of_zero_is_no_sign_of_a_run():
    assert rules("a", count=0) == ["undefined-name"]


def test_a_run_is_no_sign_that_a_name_in_a_branch_existed():
    assert rules("try: 1\nexcept HTTPError: pass", count=1) == ["undefined-name"]


@pytest.mark.parametrize(
    ("sources", "rule"),
    [
        (["spark.range(1)", "spark = 1"], "use-before-definition"),
        (["sc.transform([1])"], "undefined-name"),
        (["%%R\nx <- 1", "x"], "undefined-name"),
        (["def make(): return lambda: a", "make()"], "undefined-name"),
        (["def setup():\n    global a\n    a = 1", "a"], "undefined-name"),
        (["def g(): return a", "def f(): return g()", "f()", "a = 1"], "use-before-definition"),
        (["if True: print(a)", "a = 1"], "use-before-definition"),
        (["time = 1", "time - start"], "undefined-name"),
        (["from math import *\nprint 'pi'", "pi"], "syntax-error"),
        (["pip install a\npip install b"], "syntax-error"),
    ],
)
def test_broken_code_beside_those_cases_is_still_reported(sources, rule):
    assert rules(*sources) == [rule]
