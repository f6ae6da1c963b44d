"""A rename leaves every name referring to what it did, or says where it may not."""

import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reasonix_nb.analysis.rename import rename
from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook.cells import Cell


def notebook(*sources):
    return [Cell(f"c{n}", "code", source) for n, source in enumerate(sources, 1)]


@pytest.mark.parametrize(
    ("old", "templates"),
    [
        ("sum", ["§ = sum(xs)", "print(§)"]),
        ("max", ["top = max(xs)", "§ = 3\n§ += 1"]),
        ("input", ["§ = input('Name?')\nf'{§}'"]),
        ("display", ["display(1)\n§ = 2"]),
        ("spark", ["§ = spark.newSession()\n§.sql"]),
        ("pi", ["from math import *", "§ = round(pi, 2)\n§"]),
        ("size", ["%pylab inline", "§ = size(xs)"]),
        ("rate", ["%run settings.py", "§ = rate * 2"]),
        ("rows", ["%%sql rows <<\nselect 1", "§ = rows.DataFrame()\n§"]),
        ("kept", ["%store -r kept", "§ = kept.copy()"]),
        ("sum", ["§ = 1\ndel §\nsum(xs)"]),
        ("sum", ["try: pass\nexcept E as §: print(§)\nsum(xs)"]),
        ("sum", ["def f(): return sum(xs)", "§ = f()"]),
        ("sum", ["def f(): return g()\ndef g(): return §", "§ = 1", "f()"]),
        ("sum", ["def never_called(): return §", "§ = 1"]),
        ("sum", ["def f():\n    global §\n    § = sum(xs)", "f()", "§"]),
        ("sum", ["class C:\n    def m(self): return §", "§ = 1", "C().m()"]),
        ("sum", ["§ = sum(sum(row) for row in rows)"]),
        ("sum", ["§ = table.apply(lambda row: sum(row))"]),
        ("sum", ["%time § = sum(xs)"]),
        ("max", ["def §(a, builtin=max): return §(a)"]),
        ("max", ["if a: § = max(xs)\nelse: § = 0", "§"]),
        ("max", ["if a: § = 1\nelse: raise E", "§"]),
        ("max", ["if (§ := max(xs)) > 1: print(§)"]),
        ("id", ["for § in ids: print(§)"]),
        ("id", ["for § in [1, 2]: pass", "§"]),
        ("data", ["cd /content/data", "§ = 1"]),
        ("x", ["print(§)", "§ = 1"]),
        ("f", ["def §(): pass", "%psource §", "§()"]),
        ("f", ["def §(): pass", "%lprun -f § §()"]),
        ("out", ["%%capture § --no-stderr\n1", "§.stdout"]),
    ],
)
def test_only_uses_of_the_notebooks_own_binding_are_renamed(old, templates):
    result = rename(notebook(*(each.replace("§", old) for each in templates)), old, "total")
    assert result.cells == notebook(*(each.replace("§", "total") for each in templates))


def test_a_use_that_stays_is_reported():
    (note,) = rename(notebook("xs = [1]\nsum = sum(xs)"), "sum", "total").notes
    assert note.startswith("c1, line 2: this `sum` comes from outside")


@pytest.mark.parametrize(
    "sources",
    [
        ["for xs in rows:\n    sum = sum(xs)"],
        ["while more():\n    print(sum)\n    sum = 1"],
        ["for sum in xs: pass", "sum"],
        ["if a: sum = 1", "sum"],
        ["a and (sum := 1)", "sum"],
        ["try:\n    sum = f()\nexcept E:\n    pass", "sum"],
        ["def f(): return sum", "f()", "sum = 1", "f()"],
        ["def f(): return sum", "callbacks = [f]", "sum = 1"],
        ["class C:\n    def m(self): return sum", "c = C()", "sum = 1"],
        ["later = (sum(row) for row in rows)", "sum = 1"],
        ["from counters import *", "sum += 1"],
        ["def f():\n    global sum\n    sum = 1", "if a: f = g", "f()", "sum"],
        ["from numpy import *", "def f():\n    global sum\n    del sum", "f()", "sum = 1"],
        ["for n in ns:\n    if n: f()\n    def f():\n        global sum\n        sum = 1", "sum"],
        ["from numpy import *", "sum = 1\ndel sum", "sum(xs)"],
        ["sum = 1", "class C:\n    sum += 1"],
        ["sum = 1", "class C:\n    if a: sum = 2\n    b = sum"],
    ],
)
def test_a_use_that_may_reach_either_binding_is_refused(sources):
    with pytest.raises(ReasonixError, match=r"`sum` in c\d, line \d may be"):
        rename(notebook(*sources), "sum", "total")


def test_a_star_import_between_a_definition_and_its_use_is_reported():
    (note,) = rename(notebook("e = 1", "from math import *", "e"), "e", "error").notes
    assert "star import" in note
    assert rename(notebook("from math import *", "e = 1", "e"), "e", "error").notes == []


def test_an_unknown_magic_is_not_taken_to_replace_the_variable():
    result = rename(notebook("df = 1", "%explore df", "df"), "df", "sales")
    assert result.cells == notebook("sales = 1", "%explore df", "sales")
    assert result.notes[0].startswith("c2, line 1: `%explore` mentions `df`")


def blocks(inner):
    shapes = [
        "if next(coin):\n{}\nelse:\n{}",
        "for _ in range(next(coin) * 2):\n{}\n    if next(coin): break\n{}",
        "while next(coin):\n{}\n    if next(coin): continue\n{}",
        "try:\n{}\n    1 / next(coin)\nexcept ZeroDivisionError:\n{}",
        "try:\n{}\nfinally:\n{}",
        "def f():\n    global sum\n{}\n    if next(coin): return\n{}",
    ]
    body = st.lists(inner, min_size=1, max_size=2).map("\n".join)
    indented = body.map(lambda code: textwrap.indent(code, "    "))
    return st.builds(str.format, st.sampled_from(shapes), indented, indented)


STATEMENTS = st.sampled_from(
    [
        *("log(sum)", "sum = 1", "sum = [sum]", "del sum", "f()", "g = f", "g()", "pass"),
        *("g = lambda: log(sum)", "log([sum for _ in 'a'])", "from builtins import *"),
    ]
)


def observed(cells, flips):
    log = []
    namespace = {"log": log.append, "coin": iter(flips), "f": int, "g": int}
    for cell in cells:
        try:
            exec(cell.source, namespace)
        except Exception as error:
            return [*log, type(error)]
    return log


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.lists(st.recursive(STATEMENTS, blocks, max_leaves=4), min_size=2, max_size=6),
    st.lists(st.booleans(), min_size=12, max_size=12),
)
def test_a_rename_that_is_neither_refused_nor_doubted_runs_alike(sources, flips):
    cells = notebook(*sources)
    try:
        result = rename(cells, "sum", "total")
    except ReasonixError:
        return
    if not any("check that" in note for note in result.notes):
        assert observed(result.cells, flips) == observed(cells, flips)


@pytest.mark.parametrize(
    "source",
    [
        "duckdb.sql('select * from df')",
        "duckdb.query('select * from df')",
        "text = 'select *\\nfrom\\ndf'",
        "con.execute(f'select {column} from df')",
        "con.table('df')",
        "print(duckdb.sql('from df'))",
        "smf.ols('y ~ bs(x, df)', data)",
        "def f(a: 'df'): pass",
        "def f() -> tree['df']: pass",
        "Alias = Optional['df']",
        "globals().get('df')",
        "'df' in locals()",
        "names = globals(); names['df']",
        "get_ipython().user_ns['df']",
        "getattr(sys.modules['__main__'], 'df')",
        "timeit.timeit('df.sum()', globals=globals())",
        "'{df}'.format(**vars())",
        "exec(b'df')",
        "table.query(text := 'a > @df')",
        "%R -i df",
        "%prun -s time for df in",
        "%store df",
        "%sql\nselect * from df",
    ],
)
def test_a_string_that_may_be_evaluated_is_reported(source):
    (note,) = rename(notebook("df = 1", source), "df", "sales").notes
    assert note.startswith("c2, line 1: ")


def test_a_note_on_a_long_string_names_and_quotes_the_line():
    (note,) = rename(notebook("df = 1\nq = '''\nselect *\nfrom df\n'''"), "df", "sales").notes
    assert note.startswith("c1, line 4: the string 'from df'")


def test_a_string_that_the_new_name_would_capture_is_reported():
    (note,) = rename(notebook("df = 1", "duckdb.sql('from sales')"), "df", "sales").notes
    assert "holds `sales`" in note


@pytest.mark.parametrize(
    "source",
    [
        "print('df', f'df has {n} rows')",
        "def f():\n    'Uses df.'",
        "table['df'], table[['df', 'p']], table.loc[0, 'df']",
        "plt.title('df')",
        "raise ValueError('df is empty')",
        "'pdf df2'",
        "!df -h",
    ],
)
def test_plain_text_and_column_keys_are_not_reported(source):
    assert rename(notebook("df = 1", source), "df", "sales").notes == []
