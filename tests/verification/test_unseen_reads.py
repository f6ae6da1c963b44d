"""A verdict lapses on inputs whose names the code computes."""

import sys

import pytest

from reasonix_nb.verification.inputs import still_hold

NAME = "name = 'vsc.b/atad'[::-1]\n"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")


@pytest.fixture
def folder(project):
    (project.folder / "data").mkdir()
    for name in ("a.csv", "data/b.csv"):
        (project.folder / name).write_text("n\n1\n")
    return project.folder


@linux_only
@pytest.mark.parametrize(
    ("code", "changed"),
    [
        ("import polars as pl; x = pl.read_csv(name)", "data/b.csv"),
        ("import polars as pl; pl.read_csv(name).write_csv(name)", "data/b.csv"),
        ("import duckdb; x = duckdb.read_csv(name).fetchall()", "data/b.csv"),
        ("import duckdb; x = duckdb.read_csv(name[:5] + chr(42)).fetchall()", "data/new.csv"),
        ("import pyarrow as pa; m = pa.memory_map(name); x = m.read()", "data/b.csv"),
        ("x = !cat {name}", "data/b.csv"),
        ("x = !echo {chr(42)}", "new.csv"),
    ],
)
def test_a_file_that_is_read_outside_python_is_an_input(project, folder, sandbox, code, changed):
    inputs = project.check(NAME + code).inputs
    assert still_hold(inputs)
    (folder / changed).write_text("n\n22\n")
    assert not still_hold(inputs)


@linux_only
def test_so_is_one_elsewhere_in_the_repository(project, folder, bubblewrap):
    (folder.parents[1] / ".git").mkdir()
    (data := folder.parent / "c.csv").write_text("1")
    inputs = project.check("name = 'vsc.c/..'[::-1]\nx = !cat {name}").inputs
    data.write_text("22")
    assert not still_hold(inputs)


def test_the_folders_other_files_are_not(project, folder, sandbox):
    inputs = project.check(f"{NAME}import polars as pl; x = pl.read_csv(name)").inputs
    for name in ("a.csv", "new.csv", "data/new.csv"):
        (folder / name).write_text("n\n22\n")
    assert still_hold(inputs)


@pytest.mark.parametrize(
    "code",
    [
        "import os; x = os.getenv('app_scale'.upper())",
        "import os; x = 'app_scale'.upper() in os.environ",
        "import os; x = [v for k, v in os.environ.items() if k.startswith('APP_')]",
        "import os; x = os.path.expandvars('$APP' + '_SCALE')",
        "from settings import x",
        "x = !sh script.sh",
    ],
)
def test_a_variable_that_is_read_is_an_input(project, monkeypatch, code):
    (project.folder / "settings.py").write_text("import os; x = os.environ.get('APP_SCALE')")
    (project.folder / "script.sh").write_text("echo $APP_SCALE")
    inputs = project.check(code).inputs
    assert still_hold(inputs)
    monkeypatch.setenv("APP_SCALE", "2")
    assert not still_hold(inputs)


@pytest.mark.parametrize("name", ["APP_OTHER", "MPLBACKEND"])
def test_a_variable_that_is_unread_or_set_by_the_check_is_not(project, monkeypatch, name):
    inputs = project.check("import os, matplotlib; x = os.getenv('APP_SCALE')").inputs
    monkeypatch.setenv(name, "2")
    assert still_hold(inputs)


@pytest.mark.parametrize("reading", ["x = os.environ['APP_SCALE']", "x = !echo $APP_SCALE"])
def test_nor_is_one_that_the_notebook_sets(project, monkeypatch, reading):
    inputs = project.check(f"import os; os.environ['APP_SCALE'] = '2'\n{reading}").inputs
    monkeypatch.setenv("APP_SCALE", "2")
    assert still_hold(inputs)
