import contextlib
import re
import sqlite3

import pytest

SETUP = """
import os, sqlite3, tarfile, numpy as np, pandas as pd
import matplotlib.pyplot as plt, plotly.graph_objects as go
def table(n): return pd.DataFrame({"key": ["a", "b"], "value": [0, n]})
def plot(n, path):
    plt.figure(figsize=(2, 1)); plt.plot([0, n, 3], "o-"); plt.savefig(path); plt.close()
def tar(n, path):
    open("member.txt", "w").write(str(n))
    with tarfile.open(path, "w:gz") as archive: archive.add("member.txt")
    os.remove("member.txt")
"""

WRITERS = {
    "a.csv": "table(N).to_csv(PATH)",
    "a.csv.gz": "table(N).to_csv(PATH)",
    "a.zip": "table(N).to_csv(PATH)",
    "a.xlsx": "table(N).to_excel(PATH)",
    "a.parquet": "table(N).to_parquet(PATH)",
    "parts": "table(N).to_parquet(PATH, partition_cols=['key'])",
    "a.pkl": "table(N).to_pickle(PATH)",
    "a.db": "table(N).to_sql('t', sqlite3.connect(PATH));",
    "a.npy": "np.save(PATH, [N])",
    "a.npz": "np.savez(PATH, [N])",
    "a.tar.gz": "tar(N, PATH)",
    "a.png": "plot(N, PATH)",
    "a.svg": "plot(N, PATH)",
    "a.pdf": "plot(N, PATH)",
    "a.html": "go.Figure(go.Bar(y=[N])).write_html(PATH, include_plotlyjs=False)",
    "a.txt": "%%writefile PATH\nN",
    "unclosed.txt": "file = open(PATH, 'w'); file.write('N');",
}


@pytest.fixture(scope="module")
def report(check_once):
    """Each writer writes one file alike on both sides, and one that differs."""

    def side(n):
        cells = [SETUP]
        for name, code in WRITERS.items():
            for path, number in ((f"same-{name}", "0"), (f"changed-{name}", n)):
                cells.append(re.sub(r"\bN\b", number, code).replace("PATH", repr(path)))
        return cells

    return check_once(side("1"), side("2"))


@pytest.mark.parametrize("name", WRITERS)
def test_files_are_compared_by_content(report, name):
    assert any(d.variable.startswith(f"file changed-{name}") for d in report.differences)
    assert not any(d.variable.startswith(f"file same-{name}") for d in report.differences)
    assert not report.gaps


def test_a_parquet_file_is_compared_as_a_table(report):
    [found] = [d for d in report.differences if d.variable == "file changed-a.parquet"]
    assert (found.column, found.row, found.before, found.after) == ("value", 1, "1", "2")


def test_a_dropped_write_and_a_new_deletion_are_changes(project, sandbox):
    for name in ("out.txt", "keep.txt", "old/a.txt"):
        (project.folder / name).parent.mkdir(exist_ok=True)
        (project.folder / name).write_text("result")
    report = project.check(
        "import os; here = os.getcwd(); open('out.txt', 'w').write('result');",
        "import os, shutil; here = os.getcwd()\n"
        "os.remove('keep.txt'); shutil.rmtree('old'); os.mkdir('old'); os.mkdir('new')",
    )
    changed = [d.variable.partition("/")[0] for d in report.differences]
    assert changed == ["file keep.txt", "file old", "file out.txt"]


def test_a_write_that_sqlite_has_only_logged_is_compared_and_a_read_is_not(project, sandbox):
    for name in ("read.db", "logged.db"):
        with contextlib.closing(sqlite3.connect(project.folder / name)) as database:
            database.executescript("pragma journal_mode=wal; create table t(a)")
    code = "import sqlite3; db = sqlite3.connect('logged.db')\n"
    code += "db.executescript('insert into t values (%d)');"
    reading = "sqlite3.connect('read.db').execute('select * from t').fetchall();"
    report = project.check([code % 1, reading], code % 2)
    assert [d.variable for d in report.differences] == ["file logged.db"]
