"""No process of a check outlives it."""

import json
import os
import signal
import subprocess
import sys
import time
import uuid

import psutil
import pytest

from tests.support import write_notebook

SLEEP = "import time; time.sleep(200)"


@pytest.fixture
def name():
    """In the command line of each process that a test's notebook starts."""
    return uuid.uuid4().hex


def starts_three(name):
    """A child, one with no variables, and a daemon that has lost its parent and its session."""
    return f"""
import subprocess, sys
command = [sys.executable, "-c", "{SLEEP}", "{name}"]
subprocess.Popen(command)
subprocess.Popen(command, env={{}}, start_new_session=True)
start = "import subprocess, sys; subprocess.Popen(sys.argv[1:], start_new_session=True)"
subprocess.run([sys.executable, "-c", start, *command]);
"""


def sleepers(name):
    commands = ((p, p.info["cmdline"] or []) for p in psutil.process_iter(["cmdline"]))
    return [process for process, command in commands if command[2:] == [SLEEP, name]]


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_over(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kill_check(notebook, how, name, count):
    """Waits for `count` sleepers, signals the check, and waits for all its processes to end."""
    command = ["-m", "reasonix_nb", "verify", notebook, notebook, "--allow-unprotected"]
    with subprocess.Popen([sys.executable, *command]) as check:
        try:
            wait_until(lambda: len(sleepers(name)) == count)
            processes = psutil.Process(check.pid).children(recursive=True) + sleepers(name)
        finally:
            check.send_signal(how)
    wait_until(lambda: all(map(is_over, processes)))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_check_leaves_no_process_and_no_folder(project, sandbox, home, name, how):
    notebook = write_notebook(project.folder / "a.ipynb", starts_three(name), SLEEP)
    kill_check(notebook, how, name, 6)
    assert not list(home.glob("verification/scratch/*"))


def test_nor_does_it_leave_a_kernels_wrapper_that_hangs(project, tmp_path, monkeypatch, name):
    file = tmp_path / "kernels" / "python3" / "kernel.json"
    file.parent.mkdir(parents=True)
    wrapper = f'{sys.executable} -c "{SLEEP}" {name}; exec "$@"'
    argv = ["sh", "-c", wrapper, "sh", "python", "-m", "ipykernel_launcher"]
    file.write_text(json.dumps({"argv": argv}))
    monkeypatch.setenv("JUPYTER_PATH", os.fspath(tmp_path))
    kill_check(write_notebook(project.folder / "a.ipynb", "x = 1"), signal.SIGKILL, name, 1)


def test_a_daemon_ends_with_a_check_that_finishes(project, sandbox, name):
    code = starts_three(name).replace("env={}, ", "")
    assert project.check(code).verdict == "same"
    wait_until(lambda: not sleepers(name))
