import pytest

from reasonix_nb.analysis.dataflow import flow
from reasonix_nb.analysis.rename import rename
from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.ipynb.file import read_cells


def notebook(*sources):
    return [Cell(f"c{n}", "code", source) for n, source in enumerate(sources, 1)]


@pytest.mark.parametrize(
    "template",
    [
        "§ = §.x + y.x + f(x=§) + 'x'  # x",
        "é = '😀'; print(é, §)\r\n§",
        "def f(x, y=§):\n    return x",
        "def f():\n    x = 1\n    def g():\n        nonlocal x\n        return x",
        "def f():\n    global y, §\n    § += 1",
        "[x for x in §]; [§ for y in z]; lambda x: x; [(§ := y) for y in z]",
        "class C:\n    x = §\n    y = x\n    def m(self): return §",
        "def §(): return §()\nclass §: pass\ndel §",
        "try: pass\nexcept E as §: §",
        "match y:\n    case C(x=§) | [*§] | {**§}: pass",
        "f'x {§} {§.x!r:>{§}} {y[\"x\"]}' 'x'",
        "f'''é\n  x {§}\n{§ +\n §}'''",
        "%time § = f(§)\n%timeit -n 3 f(§)\n§?\n%store §",
        "%%timeit x = 1\nx",
        "%%capture §\nprint(§)",
        "!cp x {§} $§ \\\n  \"$§\" '$x'",
        "import a.x as §\nfrom x import x as y",
        "§: int\nwith y as §: pass",
        "§ = %reasonix explain x\n%reasonix what is x?\n§",
    ],
)
def test_only_the_variable_is_renamed(template):
    result = rename(notebook("x = 1", template.replace("§", "x")), "x", "total")
    assert result.cells == notebook("total = 1", template.replace("§", "total"))
    assert result.count == 1 + template.count("§")


@pytest.mark.parametrize(
    ("old", "template"),
    [
        ("f", "§ = f'{§}'"),
        ("r", "§ = f'{§!r}' + r'\\r'"),
        ("time", "%time § = 1"),
        ("n", "§ = '\\n'\n%timeit -n 2 §"),
        ("match", "§ = 1\nmatch §:\n    case 1: pass"),
        ("µ", "§ = 1; f'{§}'"),
    ],
)
def test_a_name_that_is_also_syntax_is_told_apart(old, template):
    (cell,) = rename(notebook(template.replace("§", old)), old, "new").cells
    assert cell.source == template.replace("§", "new")


def test_an_import_takes_the_new_name_with_as():
    cells = rename(notebook("import os, a\nfrom a import (b, a)\na.a"), "a", "z").cells
    assert cells[0].source == "import os, a as z\nfrom a import (b, a as z)\nz.a"


def test_uses_in_strings_and_prose_are_reported():
    cells = notebook(
        "low = 1",
        "df.query('a > @low')\ndf.query('low > 1')\neval('low + 1')\nglobals()['low']",
        "print(f'low {low=}', f'low={low}')",
        "%%sql\nselect :low",
    )
    cells += [Cell("c5", "markdown", "Set `low`."), Cell("c6", "markdown", "Prices are low.")]
    notes = rename(cells, "low", "floor").notes
    places = ["c2, line 1", "c2, line 3", "c2, line 4", "c3, line 1", "c4, line 1", "c5 mentions"]
    assert all(note.startswith(place) for note, place in zip(notes, places, strict=True))


@pytest.mark.parametrize(
    ("sources", "new", "cause"),
    [
        (["def f(x): return x", "y.x"], "z", "No cell defines"),
        (["x = 1"], "2z", "not a valid name"),
        (["x = 1"], "class", "not a valid name"),
        (["x = 1", "z = 2"], "z", r"already in use \(c2, line 1"),
        (["x = 1", "len('')"], "len", "already in use"),
        (["x = 1", "def f(z): return x + z"], "z", "A local `z`"),
        (["x = 1", "[x for z in y]"], "z", "A local `z`"),
        (["x = 1", "print(x"], "z", "Cannot rename in c2"),
        (["x = " + "x + " * 900 + "x"], "z", "too deeply nested"),
        (["import x.y"], "z", "dotted import"),
    ],
)
def test_a_rename_that_would_change_the_meaning_is_refused(sources, new, cause):
    with pytest.raises(ReasonixError, match=cause):
        rename(notebook(*sources), "x", new)


def test_a_broken_cell_without_the_old_name_does_not_block_a_rename():
    assert rename(notebook("x = 1", "print(z", "def f(z): return z"), "x", "z").count == 1


def test_corpus_variables_can_be_renamed_and_back(test_data):
    for path in sorted(test_data.glob("corpus/run/**/*.ipynb")):
        cells = read_cells(path)
        assigning = [cell for cell in cells if "import" not in cell.source]
        for name in sorted({name for cell in assigning for name in flow(cell).defines})[:12]:
            renamed = rename(cells, name, "another_name").cells
            assert not any(name in (*flow(c).defines, *flow(c).uses) for c in renamed)
            assert rename(renamed, "another_name", name).cells == cells
