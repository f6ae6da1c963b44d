import os
import shutil
import socketserver
import tempfile
import threading
from importlib.util import find_spec
from pathlib import Path

import pytest

from reasonix_nb.verification.sandbox import copy as copying

IMPORTS = """
import os, pathlib, shutil, sqlite3, subprocess, mmap
import duckdb, joblib, numpy as np, pandas as pd, polars as pl
import pyarrow as pa, pyarrow.parquet as pq
table = pd.DataFrame({"a": [1]})
"""

WRITERS = {
    "open": "open(P, 'w').close()",
    "append": "with open(P, 'a') as f: f.write('x')",
    "update": "with open(P, 'r+') as f: f.write('x')",
    "descriptor": "os.close(os.open(P, os.O_WRONLY | os.O_TRUNC))",
    "pathlib": "pathlib.Path(P).write_text('x')",
    "truncate": "os.truncate(P, 1)",
    "remove": "os.remove(P)",
    "rename": "os.rename(P, P + '.old')",
    "replace": "open(P + '.new', 'w').close(); os.replace(P + '.new', P)",
    "chmod": "os.chmod(P, 0o600)",
    "copyfile": "shutil.copyfile(os.devnull, P)",
    "rmtree": "shutil.rmtree(os.path.dirname(P))",
    "to_csv": "table.to_csv(P)",
    "to_pickle": "table.to_pickle(P)",
    "to_parquet": "table.to_parquet(P)",
    "to_feather": "table.to_feather(P)",
    "pyarrow": "pq.write_table(pa.table(table), P)",
    "polars_csv": "pl.DataFrame({'a': [1]}).write_csv(P)",
    "polars_parquet": "pl.DataFrame({'a': [1]}).write_parquet(P)",
    "tofile": "np.ones(3).tofile(P)",
    "memmap": "np.memmap(P, 'u1', 'r+')[:] = 0",
    # It has no wheel for Python 3.15.
    **({"h5py": "import h5py; h5py.File(P, 'w').close()"} if find_spec("h5py") else {}),
    "duckdb": "duckdb.sql(f\"copy (select 1) to '{P}'\")",
    "sqlite": "os.remove(P); sqlite3.connect(P).executescript('create table t(a)')",
    "attach": "os.truncate(P, 0); db = sqlite3.connect(':memory:')\n"
    "db.executescript(f\"attach '{P}' as d; create table d.t(a)\")",
    "joblib_dump": "joblib.dump([1], P)",
    "joblib_worker": "joblib.Parallel(2)([joblib.delayed(os.truncate)(os.path.abspath(P), 0)])",
    "bang_rm": "!rm {P}",
    "redirect": "!echo x > {P}",
    "sed": "subprocess.run(['sed', '-i', 's/user/x/', P], check=True);",
    "system": "os.system(f'echo x >> {P}')",
    "writefile": "%%writefile {P}\nx",
}
WAS_CHANGED = """
if os.path.exists(P) and os.stat(P).st_mode & 0o777 == 0o644:
    assert open(P, 'rb').read() != b'the user data'
"""


def state(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {
        path: (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns) for path in files
    }


def writes_to(places):
    """Cells that write over a file of their own by each writer, in each place."""
    cells = [IMPORTS]
    for prefix, folder in places.items():
        for name, code in WRITERS.items():
            (folder / name).mkdir(parents=True)
            (folder / name / "input").write_text("the user data")
            (folder / name / "input").chmod(0o644)
            cells += [f"P = '{prefix}/{name}/input'", code, WAS_CHANGED]
    return cells


def test_writes_by_relative_paths_run_and_leave_the_users_files_alone(project, sandbox):
    outside = project.root / "elsewhere"
    outside.mkdir()
    (project.folder / "link").symlink_to(outside)
    places = {".": project.folder, "../../data": project.root / "project" / "data", "link": outside}
    cells = writes_to(places)
    before = state(project.root / "project") | state(outside)
    report = project.check(cells)
    assert state(project.root / "project") | state(outside) == before
    assert report.verdict == "same", report
    assert sandbox in report.protection


def test_under_bubblewrap_so_do_writes_by_absolute_paths(project, bubblewrap):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as other:
        folders = [project.folder, project.root / "home", Path(other)]
        cells = writes_to({str(folder): folder for folder in folders})
        before = list(map(state, folders))
        report = project.check(cells)
        assert list(map(state, folders)) == before
    assert report.verdict == "same", report
    assert not project.risks


def test_a_bubblewrap_without_overlays_binds_a_copy_and_refuses_other_writes(
    project, bubblewrap, monkeypatch
):
    old = project.root / "bin" / "bwrap"
    old.parent.mkdir()
    old.write_text(
        f'#!/bin/sh\ncase "$*" in *--overlay-src*) exit 1;; esac\nexec {shutil.which("bwrap")} "$@"'
    )
    old.chmod(0o755)
    monkeypatch.setenv("PATH", f"{old.parent}:{os.environ['PATH']}")
    inside, outside = project.folder / "data.txt", project.root / "data.txt"
    for file in (inside, outside):
        file.write_text("mine")
    verifier = project.verifier()
    code = f"open('{inside}', 'w').write('%d');"
    assert (
        project.check(code % 1, code % 2, verifier=verifier).differences[0].variable
        == "file data.txt"
    )
    refused = project.check(f"x = 1\n!rm {outside}", verifier=verifier)
    assert refused.verdict == "unchecked" and "refused a write" in refused.reason
    assert inside.read_text() == outside.read_text() == "mine"
    assert not project.risks


def test_a_copy_asks_first_and_lists_side_effects(project, copy):
    project.allowed.clear()
    target = project.root / "result.txt"
    verifier = project.verifier()
    cells = ["x = 1", f"open('{target}', 'w')", "frame.to_sql('t', engine)", "!rm a"]
    verifier.prepare(project.cells(cells))
    assert not project.risks
    report = project.check(cells, verifier=verifier)
    assert report.verdict == "unchecked" and "--allow-unprotected" in report.reason
    [risk] = project.risks
    assert [line.partition(":")[0] for line in risk.details] == [
        "cell 2 (absolute path, writes a file)",
        "cell 3 (database)",
        "cell 4 (shell command)",
    ]
    assert not target.exists()


def test_a_folder_past_the_limit_is_refused_before_anything_is_asked(project, copy):
    with (project.folder / "huge.bin").open("wb") as file:
        file.truncate(copying.MAX_BYTES + 1)
    report = project.check("x = 1")
    assert report.verdict == "unchecked" and "limit of 2 GB" in report.reason
    assert not project.risks


def test_the_copy_leaves_out_environments_and_history_and_survives_a_link_cycle(project, copy):
    for name in ("env/pyvenv.cfg", ".git/HEAD", "data/a.txt", "../unrelated/a.txt"):
        (project.folder / name).parent.mkdir()
        (project.folder / name).touch()
    (project.folder / "data" / "again").symlink_to(project.folder)
    code = """
    import os
    assert os.listdir() == os.listdir("data/again") == ["data"]
    x = os.listdir(os.getcwd().rpartition(os.sep)[0])
    assert x == ["notebooks"]
    """
    assert project.check(code).verdict == "same"


@pytest.fixture(params=["tcp", "unix"])
def server(request):
    """The code that asks a server of our own for a word, and the list of its visits."""
    visits = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            visits.append(1)
            self.request.sendall(b"word")

    with tempfile.TemporaryDirectory() as folder:
        if request.param == "tcp":
            server, family = socketserver.TCPServer(("127.0.0.1", 0), Handler), "AF_INET"
        else:
            server, family = socketserver.UnixStreamServer(f"{folder}/s", Handler), "AF_UNIX"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        code = f"""
        import socket
        def ask():
            with socket.socket(socket.{family}) as s:
                return s.recv(4) if s.connect_ex({server.server_address!r}) == 0 else b"default"
        word = ask()
        """
        yield code, visits
        server.shutdown()
        server.server_close()


def test_a_notebook_that_needs_the_network_asks_even_if_it_falls_back(project, bubblewrap, server):
    code, visits = server
    report = project.check(code)
    assert report.verdict == "unchecked" and "needs the network" in report.reason
    assert [risk.kind for risk in project.risks] == ["network"]
    assert not visits

    project.allowed.add("network")
    report = project.check(code)
    assert (report.verdict, report.protection) == ("same", "bubblewrap, network allowed")
    assert len(visits) == 2
    assert not (project.cache / "runs").exists()


def test_a_server_that_the_notebook_starts_is_not_the_network(project, bubblewrap):
    code = """
    import socket
    def talk():
        with socket.create_server(("127.0.0.1", 0)) as server:
            socket.create_connection(server.getsockname()).sendall(b"hi")
            return server.accept()[0].recv(2)
    word = talk()
    """
    assert project.check(code).verdict == "same"
    assert not project.risks
