"""Event loops, exits, clocks, logs and the other things that a kernel has."""

import pytest

TASK = "import asyncio\nasync def work():\n    return 4\n"
PLOT = "import matplotlib.pyplot as plt\nfig, ax = plt.subplots(figsize=(1, 1))\n"
LOG = "import logging, sys\nlogging.basicConfig(format='%(asctime)s %(message)s'STREAM)\n"

SAME = {
    "task_across_cells": [TASK + "task = asyncio.create_task(work())", "x = await task + N - N"],
    "exit": ["x = N - N", "import sys\nsys.exit(0)"],
    "timer": [
        "from timeit import default_timer as now\nimport time\na, b = now(), time.time()",
        "x = sum(range(10**N * 999)) * 0\nprint(f'{now() - a:.9f} %r' % (time.time() - b))",
    ],
    "timestamp": [
        "import datetime, pathlib, time\nat = datetime.datetime.now()\nx = N - N",
        "pathlib.Path(f'{at:%f}.txt').write_text(time.strftime('%c'))",
    ],
    "progress_bar": [
        "import sys, tqdm, tqdm.notebook",
        "for n in tqdm.tqdm(range(9), file=sys.stdout): x = N - N",
        "with tqdm.notebook.tqdm(total=2) as bar: bar.update(N - N + 1)",
    ],
    "deadline": [
        "import threading, time\ndone = threading.Event()\nthreading.Timer(1, done.set).start()",
        "end = time.time() + 60\nwhile not done.is_set():\n"
        "    assert time.time() < end\n    time.sleep(0.0001)\nx = N - N",
    ],
    "logged_traceback": [
        "import logging\ntry:\n    1 / (N - N)\n"
        "except ArithmeticError:\n    logging.exception('bad')"
    ],
    "leftover_writer_and_hash": [
        "import csv, hashlib, io\nwriter = csv.writer(io.StringIO())\n"
        "h = hashlib.md5(b'a' * (N - N))"
    ],
    "pool": [
        "from concurrent.futures import ThreadPoolExecutor",
        "with ThreadPoolExecutor(N) as pool:\n    job = pool.submit(abs, N - N)",
    ],
    "log_with_times": [LOG.replace("STREAM", ", stream=sys.stdout"), "logging.error(N - N)"],
    "fit_times": [
        "from sklearn import dummy, model_selection as ms\nX = y = [[0], [1], [2], [N - N]]",
        "scores = ms.cross_validate(dummy.DummyRegressor(), X, y, cv=2)\nprint(scores)",
    ],
}
CHANGED = {
    "logged_message": [LOG.replace("STREAM", ""), "x = 1\nlogging.warning('mean %s', N)"],
    "time_in_a_message": [LOG.replace("STREAM", ""), "logging.error('from 10:00:0N')"],
    "own_warning": ["import warnings\nx = 1\nwarnings.warn('N missing')"],
    "own_wall_time": ["print('Wall time: N s')"],
    "printed_to_stderr": ["import sys\nx = 1\nprint(N, file=sys.stderr)"],
    "number_beside_a_handle": [PLOT, "{'score': N, 'axes': ax}"],
    "own_column_of_fit_times": ["times = {'fit_time': N, 'score_time': 1}"],
    "value_beside_a_timer": ["import time\nprint(time.perf_counter(), N)"],
    "result_of_a_task": [TASK.replace("4", "N"), "task = asyncio.create_task(work())", "pass"],
}


def versions(cells):
    return ([cell.replace("N", n) for cell in cells] for n in "12")


@pytest.mark.parametrize("name", SAME)
def test_what_is_no_result_raises_no_alarm(project, name):
    report = project.check(*versions(SAME[name]))
    assert report.verdict == "same", report


@pytest.mark.parametrize("name", CHANGED)
def test_a_result_beside_it_is_compared(project, name):
    report = project.check(*versions(CHANGED[name]))
    assert report.verdict == "changed", report


def test_asyncio_run_fails_as_it_does_in_a_kernel(project):
    report = project.check([TASK, "x = await work()"], [TASK, "x = asyncio.run(work())"])
    assert report.verdict == "changed"
    assert "running event loop" in report.draft.error


def test_an_exit_with_an_error_is_a_failure(project):
    assert project.check("x = 1", "x = 1\nraise SystemExit(2)").reason == "the draft fails"


def test_an_edit_after_an_exit_never_ran(project):
    report = project.check(*versions(["x = 1\nraise SystemExit", "y = N"]))
    assert [line.text() for line in report.unrun] == ["cell 2 line 1: y = 2"]


def test_echoes_and_timings_may_come_and_go(project):
    lines = [PLOT + "ax.set_xlim(0, 2)", "%time ax.set(ylim=(0, 3))", "plt.hist([1, 2])"]
    assert (
        project.check(lines, [line.removeprefix("%time ") + ";" for line in lines]).verdict
        == "same"
    )


def test_startup_files_are_run(project, monkeypatch):
    startup = project.root / "ipython" / "profile_default" / "startup"
    startup.mkdir(parents=True)
    (startup / "00-broken.py").write_text("1 / 0")
    (startup / "10-rate.py").write_text("RATE = 3")
    monkeypatch.setenv("IPYTHONDIR", str(project.root / "ipython"))
    assert project.check("x = RATE * 2", "x = RATE + 3").reason == "1 variable"
