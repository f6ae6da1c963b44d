"""A verdict lapses when a file that it depends on changes, and only then."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import reasonix_nb as rx
from reasonix_nb.verification.inputs import still_hold
from tests.support import write_notebook

POLARS = "import polars as pl\n"


@pytest.fixture
def folder(project):
    (project.folder / "data").mkdir()
    for name in ("a.csv", "data/b.csv"):
        (project.folder / name).write_text("n\n1\n")
    (project.folder / "helper.py").write_text("x = 1")
    (project.folder / "broken.py").write_text("1 / 0")
    (project.folder / "loader.py").write_text(f"{POLARS}x = pl.read_csv('a.csv')")
    return project.folder


def verify(folder, before, after=None):
    old = write_notebook(folder / "before.ipynb", before)
    new = write_notebook(folder / "after.ipynb", after or before)
    return rx.verify(old, new, allow_unprotected=True)


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("x = open('a.csv').read()", "a.csv"),
        ("x = open('a.csv').read(); open('a.csv', 'w').close()", "a.csv"),
        ("open('a.csv', 'a').close(); x = open('a.csv').read()", "a.csv"),
        ("from helper import x", "helper.py"),
        ("import broken", "broken.py"),
        ("import missing", "missing.py"),
        ("import os; x = os.path.exists('new.txt')", "new.txt"),
        ("import glob; x = glob.glob('data/*')", "data/new.csv"),
        ("x = !cat a.csv", "a.csv"),
        ("from loader import x", "a.csv"),
        (f"{POLARS}pl.read_csv('a.csv').write_csv('a.csv')", "a.csv"),
        (f"{POLARS}x = pl.read_csv('data/*.csv')", "data/new.csv"),
        (f"{POLARS}import os; x = pl.read_csv(os.path.join('data', 'b.csv'))", "data/b.csv"),
        ("import duckdb; x = duckdb.sql(\"select * from 'a.csv'\").fetchall()", "a.csv"),
    ],
)
def test_a_verdict_lapses_when_an_input_changes(folder, code, name):
    inputs = verify(folder, code).inputs
    assert still_hold(inputs)
    (folder / name).write_text("n\n22\n")
    assert not still_hold(inputs)


def test_so_it_does_when_the_size_and_date_are_kept(folder):
    inputs = verify(folder, "x = open('a.csv').read()").inputs
    was = (folder / "a.csv").stat()
    (folder / "a.csv").write_text("n\n2\n")
    os.utime(folder / "a.csv", ns=(was.st_atime_ns, was.st_mtime_ns))
    assert not still_hold(inputs)


def test_what_either_side_read_is_listed_even_from_the_cache(folder, sandbox):
    sources = "x = open('a.csv').read()", "x = open('data/b.csv').read()"
    verify(folder, *sources)
    report = verify(folder, *sources)
    assert report.cached
    assert set(report.inputs) == {f"file:{folder / name}" for name in ("a.csv", "data/b.csv")}


WRITES = """
import glob, os, tempfile, helper
import matplotlib.pyplot as plt, pandas as pd, polars as pl
frame = pd.read_csv("a.csv")
found = glob.glob("*.txt")
os.makedirs("out/deep", exist_ok=True)
os.system("/bin/mkdir -p shell; echo 1 > shell/made.txt")
text = open("shell/made.txt").read()
frame.to_csv("out/deep/frame.csv")
frame.to_csv("data/b.csv")
frame.to_parquet("frame.parquet")
again = pd.read_parquet("frame.parquet")
pl.from_pandas(frame).write_csv("polars.csv")
frame.plot().figure.savefig("plot.png")
with open("log", "a") as log, tempfile.NamedTemporaryFile() as scratch:
    log.write(str(os.path.getsize(scratch.name)))
notebooks = [name for name in os.listdir() if name.endswith(".ipynb") and os.path.isfile(name)]
notebooks.sort()
"""


def test_running_and_saving_the_notebook_does_not_make_it_lapse(folder, sandbox):
    for _ in ("without its outputs", "with them"):
        report = verify(folder, WRITES)
        assert report.verdict == "same", report
        variables = os.environ | {"MPLBACKEND": "agg"}
        subprocess.run([sys.executable, "-c", WRITES], cwd=folder, env=variables, check=True)
        write_notebook(folder / "before.ipynb", WRITES, "saved = True")
        (folder / ".ipynb_checkpoints").mkdir(exist_ok=True)
        assert still_hold(report.inputs)


def test_installed_packages_and_caches_are_not_listed(folder):
    code = "import pandas as pd\npd.read_csv('a.csv').plot()"
    paths = [Path(key.partition(":")[2]) for key in verify(folder, code).inputs if "/" in key]
    assert folder / "a.csv" in paths
    assert [path for path in paths if path.parent != folder] == []


def test_applying_the_drafts_files_does_not_make_it_lapse(project, folder):
    files = {str(folder / "helper.py"): ("x = 1", "from new import x")}
    files[str(folder / "new.py")] = None, "x = 1"
    report = project.check("import glob; glob.glob('*.csv'); from helper import x", files=files)
    for path, (_, text) in files.items():
        Path(path).write_text(text)
    assert report.inputs
    assert still_hold(report.inputs)


@pytest.mark.parametrize(
    ("code", "change"),
    [
        ("x = open('a.csv').read()", lambda folder: (folder / "a.csv").write_text("2")),
        ("x = open('a.csv').read()", lambda folder: (folder / "a.csv").unlink()),
        ("x = !cat a.csv", lambda folder: (folder / "a.csv").unlink()),
        ("import os; x = os.listdir('data')", lambda folder: (folder / "data/new").touch()),
    ],
)
def test_a_file_that_changed_during_the_check_does_not_hold(project, folder, code, change):
    pending = [change]

    def progress(line):
        if line == "Comparing" and pending:
            pending.pop()(folder)

    assert not still_hold(project.check(code, progress=progress).inputs)


def test_a_verdict_lapses_when_the_kernelspec_changes(folder, tmp_path, monkeypatch):
    file = tmp_path / "kernels" / "python3" / "kernel.json"
    file.parent.mkdir(parents=True)
    spec = {"argv": ["python", "-m", "ipykernel_launcher", "-f", "{connection_file}"]}
    file.write_text(json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    inputs = verify(folder, "x = 1").inputs
    file.write_text(json.dumps(spec | {"env": {"SCALE": "2"}}))
    assert not still_hold(inputs)


def test_asking_does_not_import_the_verifier():
    code = "import sys, reasonix_nb.verification.inputs\n"
    code += "print([name for name in sys.modules if 'verification.' in name])"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == "['reasonix_nb.verification.inputs']\n"
