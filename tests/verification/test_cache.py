import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from reasonix_nb.verification import cache


def test_a_changed_input_invalidates_the_cached_run(project, sandbox):
    data = project.folder / "data.txt"
    data.write_text("1")
    before = "import importlib.metadata as m; m.version('ipython'); x = open('data.txt').read()"
    after = "x = '1'"
    assert not project.check(before, after).cached
    (project.folder / "unrelated.ipynb").touch()
    assert project.check(before, after).cached

    was = data.stat()
    data.write_text("2")
    os.utime(data, ns=(was.st_atime_ns, was.st_mtime_ns))
    report = project.check(before, after)
    assert (report.verdict, report.cached) == ("changed", False)


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("import os; x = os.path.exists('new.txt')", "new.txt"),
        ("import glob; x = glob.glob('*.txt')", "new.txt"),
        ("from helper import x", "helper.py"),
    ],
)
def test_whatever_a_run_looked_at_is_an_input(project, code, name):
    (project.folder / "helper.py").write_text("x = 1")
    project.check(code)
    assert len(list((project.cache / "runs").iterdir())) == 1
    (project.folder / name).write_text("x = 2")
    report = project.check(code)
    assert (report.verdict, report.cached) == ("same", False)


@pytest.mark.parametrize(
    "code",
    [
        "x = !cat data.csv",
        "import polars; x = polars.read_csv('data.csv')",
        "import sqlite3; x = sqlite3.connect('a.db').execute('select 1').fetchall()",
        "import datetime; x = datetime.date.today().year",
    ],
)
def test_nothing_is_cached_when_the_inputs_cannot_be_told(project, code):
    (project.folder / "data.csv").write_text("a\n1\n")
    assert project.check(code).verdict == "same"
    assert not (project.cache / "runs").exists()


def test_a_damaged_entry_is_run_again_and_the_cache_stays_bounded(project, monkeypatch):
    monkeypatch.setattr(cache, "MAX_ENTRIES", 1)
    project.check("x = 1")
    [entry] = (project.cache / "runs").iterdir()
    entry.write_bytes(entry.read_bytes()[:-40])
    report = project.check("x = 1")
    assert (report.verdict, report.cached) == ("same", False)
    project.check("x = 2")
    [other] = (project.cache / "runs").iterdir()
    assert other != entry


def test_verifiers_can_share_a_cache(project):
    with ThreadPoolExecutor(2) as pool:
        reports = list(pool.map(project.check, ["x = 1"] * 2))
    assert [report.verdict for report in reports] == ["same"] * 2


def prepared(project, code, **options):
    """A verifier whose early run of the original has ended."""
    verifier = project.verifier(**options)
    verifier.prepare(project.cells(code))
    while not any(path.stat().st_size for path in project.cache.glob("scratch/*/record")):
        time.sleep(0.02)
    return verifier


def test_a_prepared_check_starts_no_process(project, bubblewrap):
    def runs():
        return set(project.cache.glob("scratch/*"))

    used = set()
    code = "import rich.style\n%s = 1"
    verifier = prepared(project, code % "x", progress=lambda line: used.update(runs()))
    early = runs()
    assert project.check(code % "x", code % "y", verifier=verifier).verdict == "same"
    assert used == early


def test_an_early_run_is_dropped_when_its_input_has_changed(project, bubblewrap):
    data = project.folder / "data.txt"
    data.write_text("1")
    verifier = prepared(project, "x = open('data.txt').read()")
    data.write_text("2")
    report = project.check("x = open('data.txt').read()", "x = '1'", verifier=verifier)
    assert report.verdict == "changed"


def test_the_waiting_process_does_not_hide_a_dropped_import(project, bubblewrap):
    code = "import wsgiref\n%s\nx = wsgiref.util.is_hop_by_hop('te')"
    verifier = prepared(project, code % "import wsgiref.util")
    report = project.check(code % "import wsgiref.util", code % "", verifier=verifier)
    assert report.verdict == "changed"


def test_an_import_that_prints_does_so_in_its_own_cell(project, bubblewrap):
    code = "print('first')\nimport this"
    assert project.check(code, verifier=prepared(project, code)).verdict == "same"


def test_the_waiting_process_draws_the_same_random_numbers(project, bubblewrap):
    code = "import numpy.random as r\nx = r.rand(), r.default_rng().random()"
    assert project.check(code, verifier=prepared(project, code)).verdict == "same"


def test_closing_leaves_nothing_behind(project, bubblewrap):
    prepared(project, "x = 1").close()
    assert not list(project.cache.glob("scratch/*"))
