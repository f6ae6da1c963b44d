"""Each notebook runs in its own folder."""

import os
import shutil
import subprocess
import sys

import pytest

import reasonix_nb as rx
from reasonix_nb.errors import ReasonixError
from reasonix_nb.verification.inputs import still_hold
from tests.support import write_notebook

HELPED = "from helpers import scale\nx = scale(2)"
SCALE = "def scale(n):\n    return n * %d\n"


@pytest.fixture
def pair(tmp_path):
    """Writes one notebook into two folders, each with its own `helpers.py`."""

    def write(code, old=SCALE % 1, new=SCALE % 1, folders=("old", "new")):
        paths = []
        for name, helpers in zip(folders, (old, new), strict=True):
            (folder := tmp_path / name).mkdir(parents=True, exist_ok=True)
            (folder / "helpers.py").write_text(helpers)
            paths.append(write_notebook(folder / "a.ipynb", code))
        return paths

    return write


def verify(paths, **options):
    return rx.verify(*paths, allow_unprotected=True, **options)


def test_a_helper_that_differs_changes_the_verdict(pair, sandbox):
    report = verify(pair(HELPED, new=SCALE % 3))
    assert [(d.variable, d.before, d.after) for d in report.differences] == [("x", "2", "6")]


def test_so_does_data_that_differs(pair):
    paths = pair("x = open('data').read()")
    for path, text in zip(paths, "12", strict=True):
        path.with_name("data").write_text(text)
    assert verify(paths).verdict == "changed"


def test_one_folder_can_be_named_for_both(pair, tmp_path):
    paths = pair(HELPED, new=SCALE % 3)
    assert verify(paths, folder=tmp_path / "new").verdict == "same"
    command = [sys.executable, "-m", "reasonix_nb", "verify", *paths, "--allow-unprotected"]
    assert subprocess.run(command).returncode == 1
    assert subprocess.run([*command, "--folder", "old"], cwd=tmp_path).returncode == 0


def test_a_folder_that_is_missing_is_named(pair, tmp_path):
    with pytest.raises(ReasonixError, match="nowhere: it is not a folder"):
        verify(pair(HELPED), folder=tmp_path / "nowhere")


PATHS = """
import os, pathlib, helpers
here = pathlib.Path.cwd()
print(os.path.abspath("out"), helpers.__file__)
os.makedirs("out", exist_ok=True)
(here / "out" / "result.txt").write_text(str(here))
"""


@pytest.mark.parametrize(
    "folders", [("old", "new"), ("a", "a2"), ("a", "a/v2"), ("a/v1", "a"), ("one/nb", "two/nb")]
)
def test_paths_read_as_if_both_ran_in_the_originals_folder(pair, tmp_path, sandbox, folders):
    absolute = f"named = {[str(tmp_path / name / 'data') for name in folders]}"
    paths = pair(PATHS + absolute, folders=folders)
    paths[0].with_name("out").mkdir()
    report = verify(paths)
    assert report.verdict == "same", report


def test_a_written_file_is_compared_with_its_counterpart(pair, sandbox):
    code = "import helpers\nfor name in ('a', '../b'): open(name, 'w').write(str(helpers.scale(2)))"
    report = verify(pair(code, new=SCALE % 3, folders=("one/nb", "two/nb")))
    assert [(d.before, d.after) for d in report.differences] == [("2", "6")] * 2


def test_an_edited_line_of_a_helper_that_never_ran_is_listed(pair, sandbox):
    helpers = SCALE % 1 + "from tools.more import unused"
    paths = pair(HELPED, helpers, helpers)
    for path, number in zip(paths, (1, 2), strict=True):
        path.with_name("tools").mkdir()
        (path.parent / "tools" / "more.py").write_text(f"def unused():\n    return {number}\n")
        path.with_name("unrelated.py").write_text(f"print({number})")
    report = verify(paths)
    assert [(line.file, line.code) for line in report.unrun] == [("more.py", "return 2")]


@pytest.mark.parametrize("side", ["old", "new"])
def test_the_verdict_depends_on_both_folders(pair, tmp_path, side):
    inputs = verify(pair(HELPED, new=SCALE % 3)).inputs
    assert still_hold(inputs)
    (tmp_path / side / "helpers.py").write_text(SCALE % 44)
    assert not still_hold(inputs)


def test_it_works_under_a_bubblewrap_without_overlays(pair, bubblewrap, tmp_path, monkeypatch):
    (old := tmp_path / "bwrap").write_text(
        f'#!/bin/sh\ncase "$*" in *--overlay-src*) exit 1;; esac\nexec {shutil.which("bwrap")} "$@"'
    )
    old.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    report = rx.verify(*pair(PATHS, new=f"# Tidied.\n{SCALE % 1}"))
    assert report.verdict == "same", report
