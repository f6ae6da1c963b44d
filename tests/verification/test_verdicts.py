import itertools
import os
import subprocess
import sys
import time

import psutil
import pytest

from reasonix_nb.notebook.cells import Cell


@pytest.mark.parametrize("code", ["# a comment", "import os\ndef f(): pass", "g = (n for n in [])"])
def test_with_nothing_to_compare_it_is_unchecked(project, code):
    assert project.check(code).verdict == "unchecked"


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("%%capture\n1 / 0", "ZeroDivisionError"),
        ("x = )", "SyntaxError"),
        ("%no_such_magic", "UsageError"),
        ("input()", "EOFError"),
        ("import os; os._exit(0)", "its process ended with status 0"),
    ],
)
def test_two_sides_that_crash_alike_are_unchecked(project, code, error):
    report = project.check(["x = 1", code, "y = 2"])
    assert report.verdict == "unchecked"
    assert f"The draft stops at cell 2, after 1 of 3 code cells: {error}" in report.text()


def test_a_mended_notebook_is_said_to_run_to_its_end(project):
    report = project.check(["x = 1", "y = z"], ["x = 1", "y = x"])
    assert report.verdict == "unchecked"
    assert (report.original.completed, report.draft.completed) == (1, 2)
    assert "The draft runs to its end" in report.text()
    assert report.reason == "the original fails, and there is nothing to compare with"


def test_a_draft_that_fails_is_changed(project):
    report = project.check("x = 1", ["x = 1", "import os; os.kill(os.getpid(), 9)"])
    assert (report.verdict, report.draft.stopped_at.position) == ("changed", 2)


def test_a_timeout_is_unchecked_and_progress_keeps_coming(project):
    report = project.check(["x = 1", "import time; time.sleep(60)"], timeout=1.5)
    assert report.verdict == "unchecked"
    assert "still running after 1.5 s" in report.text()
    assert len(project.lines) >= 4


def test_endless_output_is_stopped(project):
    report = project.check("x = 1", "while True: print('x' * 1_000_000)")
    assert report.verdict == "unchecked"
    assert "printed more than 64 MB" in report.text()


def test_what_varies_by_itself_is_unchecked_and_hides_no_other_change(project):
    code = "import os\nnoise = os.urandom(8); print(noise)\nx = %d"
    report = project.check(code % 1)
    assert report.verdict == "unchecked"
    assert report.gaps[0].text().startswith("cell 1 varies between runs of the original: noise")
    assert [d.variable for d in project.check(code % 1, code % 2).differences] == ["x"]


def test_an_interrupt_ends_everything_that_was_started(project, sandbox):
    started = []

    def interrupt(line):
        if line == "Running: original 2/2, draft 2/2":
            started.extend(psutil.Process().children(recursive=True))
            raise KeyboardInterrupt

    others = set(psutil.Process().children(recursive=True))
    code = ["import subprocess; child = subprocess.Popen(['sleep', '60'])", "child.wait()"]
    with pytest.raises(KeyboardInterrupt):
        project.check(code, progress=interrupt)

    def running(process):
        try:
            return process not in others and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for waited in itertools.count():
        if not any(map(running, started)):
            break
        assert waited < 200
        time.sleep(0.05)
    assert len(started) >= 4
    assert not os.listdir(project.cache / "scratch")  # noqa: PTH208


def test_own_cells_are_skipped_and_positions_count_every_cell(project):
    def cells(n):
        prompt = Cell("c2", "code", "%%reasonix\nexplain")
        return [Cell("c1", "markdown", "# Title"), prompt, Cell("c7", "code", f"x = {n}")]

    report = project.verifier().check(cells(1), cells(2))
    assert report.text().endswith("cell 3 x: 1 -> 2")
    assert report.text(handles=True).endswith("c7 x: 1 -> 2")


def test_a_side_gets_no_key_and_needs_no_data_library(project, monkeypatch):
    for name in ("DEEPSEEK_API_KEY", "REASONIX_API_KEY"):
        monkeypatch.setenv(name, "made-up")
    for name in ("numpy", "pandas", "matplotlib"):
        (project.root / f"{name}.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(project.root))
    code = "import os\nassert 'made-up' not in os.environ.values()\nx = [0.5] * 2000 + [%d]\nx"
    assert project.check(code % 1, code % 2).differences[0].row == 2000


def test_importing_the_verifier_loads_no_heavy_library():
    code = "import sys, reasonix_nb.verification.verifier\n"
    code += "print({'numpy', 'IPython'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
