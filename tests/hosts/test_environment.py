"""A notebook file's kernelspec decides the Python for running, verifying and the model's notes."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import reasonix_nb as rx
from reasonix_nb.lab import call
from reasonix_nb.llm.endpoint import store_key
from tests.support import cells, last_said, write, write_notebook

LAUNCH = ["-m", "ipykernel_launcher", "-f", "{connection_file}"]
SCALED = "import os\nscale = int(os.environ.get('SCALE', 1))"


def link_distribution(name, site):
    """With all that it requires, from the environment that runs the tests."""
    distribution = metadata.distribution(name)
    tops = {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}
    if missing := [top for top in tops if not (site / top).exists()]:
        for top in missing:
            (site / top).symlink_to(distribution.locate_file(top))
        for needed in map(Requirement, distribution.requires or ()):
            if not needed.marker or needed.marker.evaluate({"extra": ""}):
                link_distribution(needed.name, site)


@pytest.fixture(scope="module")
def other_python(tmp_path_factory):
    """A virtual environment with ipykernel, joblib and a package `rates`, and nothing of ours."""
    root = tmp_path_factory.mktemp("other")
    venv.create(root, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": root}))
    for name in ("ipykernel", "joblib"):
        link_distribution(name, site)
    (site / "rates.py").write_text("VAT = 20")
    (site / "rates-4.2.dist-info").mkdir()
    (site / "rates-4.2.dist-info" / "METADATA").write_text("Name: rates\nVersion: 4.2\n")
    return root / "bin" / "python"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a kernelspec, and returns its folder."""
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    monkeypatch.delenv("PYTHONPATH", raising=False)

    def write(*argv, name="project", **fields):
        folder = tmp_path / "jupyter" / "kernels" / name
        folder.mkdir(parents=True, exist_ok=True)
        spec = {"argv": list(map(str, argv)), "display_name": name, "language": "python"}
        (folder / "kernel.json").write_text(json.dumps(spec | fields))
        return folder

    return write


@pytest.fixture
def notebook(tmp_path):
    def write(*sources, name="before", kernel="project"):
        path = write_notebook(tmp_path / f"{name}.ipynb", *sources)
        content = json.loads(path.read_text())
        content["metadata"]["kernelspec"]["name"] = kernel
        path.write_text(json.dumps(content))
        return path

    return write


@pytest.fixture
def verify(notebook):
    def check(before, after=None, kernel="project", **settings):
        old = notebook(before, kernel=kernel)
        new = notebook(after or before, name="after", kernel=kernel)
        return rx.verify(old, new, allow_unprotected=True, **settings)

    return check


@pytest.fixture
def printed(server, agent_on, notebook):
    """What a cell prints when an agent runs it."""

    def run(source, kernel="project", **settings):
        path = notebook(source, kernel=kernel)
        server.add(call("run", cells="c1"), "Ran.")
        agent_on(path=path, mode="auto", **settings).ask("run it")
        return "".join(cells(path)[0]["outputs"][0]["text"]).strip()

    return run


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def scale_seen(verify):
    report = verify(f"{SCALED}\nprint(10 * scale)", f"{SCALED}\nprint(10)")
    assert report.verdict == "changed", report
    return int(report.differences[0].before) // 10


def test_the_kernelspecs_variables_reach_a_check(install, verify, monkeypatch):
    monkeypatch.setenv("TENS", "3")
    install("python", *LAUNCH, env={"SCALE": "${TENS}2"})
    assert scale_seen(verify) == 32


def test_an_agent_checks_on_the_notebooks_kernel(install, other_python, notebook, server, agent_on):
    install(other_python, *LAUNCH)
    path = notebook("import rates\nvat = rates.VAT")
    agent = agent_on(path=path, allow_unprotected=True)
    server.add(write("c1", "vat = 19"), "Inlined.")
    agent.ask("inline it")
    assert agent.verify().text().endswith("vat: 20 -> 19")


def test_the_command_checks_on_the_notebooks_kernel(install, other_python, notebook):
    install(other_python, *LAUNCH)
    paths = notebook("from rates import VAT"), notebook("VAT = 20", name="after")
    command = [sys.executable, "-m", "reasonix_nb", "verify", *paths, "--allow-unprotected"]
    done = subprocess.run(command, cwd=Path(rx.__file__).parents[1], capture_output=True)
    assert done.stdout.startswith(b"same")


@pytest.mark.parametrize("module", ["msgspec", "reasonix_nb", "snapshot"])
def test_nothing_of_ours_can_be_imported_there(install, other_python, verify, module):
    install(other_python, *LAUNCH)
    report = verify("x = 1", f"import {module}\nx = 1")
    assert report.draft.error == f"ModuleNotFoundError: No module named '{module}'"


def test_an_edited_function_is_followed_into_a_worker_there(install, other_python, verify):
    install(other_python, *LAUNCH)
    code = "import joblib, rates\ndef f(n):\n    m = %s\n    return m\n"
    code += "x = joblib.Parallel(2)([joblib.delayed(f)(1)])"
    report = verify(code % "n + n", code % "2 * n")
    assert (report.verdict, report.unrun) == ("same", ())


def test_the_model_is_told_the_kernels_versions(install, other_python, notebook, server, agent_on):
    install(other_python, *LAUNCH)
    server.add("Hello.")
    agent_on(path=notebook("import rates, pandas")).ask("hello")
    assert "rates 4.2" in last_said(server)
    assert f"pandas {metadata.version('pandas')}" not in last_said(server)


def test_the_kernel_is_probed_once_for_the_model(install, tmp_path, notebook, server, agent_on):
    wrapper = script(tmp_path / "wrapper", 'echo >> starts\nexec "$@"')
    install(wrapper, sys.executable, *LAUNCH)
    agent = agent_on(path=notebook("x = 1"))
    server.add("One.", "Two.")
    agent.ask("one")
    agent.ask("two")
    assert (tmp_path / "starts").read_text() == "\n"


def test_a_broken_kernel_does_not_stop_a_question(install, notebook, server, agent_on):
    install("/missing/python", *LAUNCH)
    server.add("Hello.")
    assert agent_on(path=notebook("x = 1")).ask("hello").text == "Hello."
    assert "Python of unknown version" in last_said(server)


def test_a_wrapper_is_honoured_as_it_is_at_each_check(install, other_python, verify):
    folder = install("{resource_dir}/wrapper", other_python, *LAUNCH)
    for scale in (2, 3):
        script(folder / "wrapper", f'echo activated\nexport SCALE={scale}\nexec "$@"')
        assert scale_seen(verify) == scale


def test_a_command_inside_a_shell_string_is_honoured(install, other_python, verify):
    install("sh", "-c", f"SCALE=4 {other_python} {' '.join(LAUNCH)}")
    assert scale_seen(verify) == 4


def test_the_interpreters_options_are_honoured(install, verify):
    install("python", "-O", *LAUNCH)
    assert verify("x = __debug__", "x = True").verdict == "changed"


def test_a_relative_pythonpath_starts_at_the_notebook_and_comes_first(install, tmp_path, verify):
    install("python", *LAUNCH, env={"PYTHONPATH": "src"})
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "helper.py").write_text("x = 1")
    (tmp_path / "helper.py").write_text("x = 2")
    assert verify("from helper import x", "x = 1").verdict == "same"


def test_a_cached_run_is_not_used_for_another_interpreter(install, other_python, verify):
    code = "import sys\nx = sys.prefix"
    install("python", *LAUNCH)
    verify(code)
    install(other_python, *LAUNCH)
    assert not verify(code).cached
    assert verify(code).cached


REMOTE = {"metadata": {"kernel_provisioner": {"provisioner_name": "cluster"}}}
UNUSABLE = {
    "No such file or directory: '/missing/python'": (["/missing/python", *LAUNCH], {}),
    "has no `-m ipykernel_launcher`": (["sh", "start.sh", "{connection_file}"], {}),
    "provisioner `cluster`": (["python", *LAUNCH], REMOTE),
    "has no ipykernel": (["python", "-S", *LAUNCH], {}),
    "--IPKernelApp.exec_lines": (["python", *LAUNCH, "--IPKernelApp.exec_lines=x=2"], {}),
    "no such env": (["sh", "-c", "echo no such env >&2; exit 1", "python", *LAUNCH], {}),
    "starts in /": (["sh", "-c", 'cd /; exec "$@"', "sh", sys.executable, *LAUNCH], {}),
    "unreadable": (["python", *LAUNCH], {"env": {"SCALE": 2}}),
}


@pytest.mark.parametrize("reason", UNUSABLE)
def test_a_kernelspec_that_cannot_be_honoured_is_unchecked(install, verify, reason):
    argv, fields = UNUSABLE[reason]
    install(*argv, **fields)
    report = verify("x = 1")
    assert report.verdict == "unchecked"
    assert reason in report.reason


def test_a_kernel_in_a_container_is_unchecked(install, verify):
    container = ["bwrap", "--dev-bind", "/", "/"]
    if not shutil.which("bwrap") or subprocess.run([*container, "true"]).returncode:
        pytest.skip("needs bubblewrap")
    install(*container, sys.executable, *LAUNCH)
    assert "in a container" in verify("x = 1").reason


def test_a_missing_interpreter_is_named_when_a_cell_is_run(install, notebook, server, agent_on):
    install("/missing/python", *LAUNCH)
    server.add(call("run", cells="c1"), "It cannot run.")
    agent_on(path=notebook("x = 1"), mode="auto").ask("run it")
    assert "The kernel `project` did not start" in last_said(server, "tool")


def test_a_kernel_that_is_not_installed_falls_back_to_python3(install, verify, printed):
    install("python", *LAUNCH, name="python3", env={"SCALE": "5"})
    report = verify(SCALED, "scale = 5", kernel="authors")
    assert report.verdict == "same"
    assert "the kernel `authors` is not installed, so `python3` was used" in report.text()
    assert printed(f"{SCALED}\nprint(scale)", kernel="authors") == "5"


def test_each_notebook_runs_on_its_own_kernel(install, notebook):
    install("python", *LAUNCH, env={"SCALE": "2"})
    paths = notebook(SCALED), notebook(SCALED, name="after", kernel="python3")
    report = rx.verify(*paths, allow_unprotected=True)
    assert report.verdict == "changed"
    assert "each has its own kernel: `project` and `python3`" in report.text()


LEAKED = "import os\nprint([name for name, value in os.environ.items() if 'made-up' in value])"


@pytest.fixture
def keys(home, monkeypatch):
    provider = 'name = "other"\nbase_url = "http://127.0.0.1:1"\napi_key_env = "OTHER_TOKEN"'
    (home / "config.toml").write_text(f"[[providers]]\n{provider}")
    store_key(home, "http://127.0.0.1:2", "made-up-stored")
    monkeypatch.setenv("COPY_OF_STORED", "Bearer made-up-stored")
    for name in ("OTHER_TOKEN", "REASONIX_MOJEEK_KEY", "DEEPSEEK_API_KEY"):
        monkeypatch.setenv(name, f"made-up-{name}")


def test_no_key_reaches_a_check(keys, verify):
    assert verify(LEAKED, "print([])", kernel="python3").verdict == "same"


def test_no_key_reaches_the_files_kernel(keys, install, printed):
    install("python", *LAUNCH, env={"COPY": "${OTHER_TOKEN}", "OTHER_TOKEN": "made-up-again"})
    assert printed(LEAKED) == "[]"


def test_no_key_reaches_a_wrapper_or_returns_through_it(keys, install, tmp_path, verify):
    text = 'env > seen\nexport OTHER_TOKEN=made-up-again\nexec "$@"'
    install(script(tmp_path / "wrapper", text), sys.executable, *LAUNCH)
    assert verify(LEAKED, "print([])").verdict == "same"
    assert "made-up" not in (tmp_path / "seen").read_text()


def conda_python(tmp_path_factory, *packages):
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba")
    root = tmp_path_factory.mktemp("conda") / "env"
    command = ["micromamba", "create", "-qy", "-p", root, "-c", "conda-forge", *packages]
    subprocess.run(command, check=True)
    return root


@pytest.mark.slow
def test_the_oldest_python_is_checked_in_full(install, verify, tmp_path_factory):
    root = conda_python(tmp_path_factory, "python=3.9", "ipykernel", "pandas", "matplotlib-base")
    install("micromamba", "run", "-p", root, "python", *LAUNCH)
    code = """import sys, pandas as pd
assert sys.version_info[:2] == (3, 9)
def table(pairs):
    for a, b in %s:
        yield {"a": a, "b": (lambda: b * %d)()}
frame = pd.DataFrame(table([(1, 2), (3, 4)]))
frame.to_csv("out.csv")
frame.plot()
frame"""
    same = verify(code % ("pairs", 1), code % ("list(pairs)", 1))
    assert (same.verdict, same.unrun, same.gaps) == ("same", (), ())
    changed = verify(code % ("pairs", 1), code % ("pairs", 2))
    assert set(changed.table.variable) == {"frame", "output", "figure", "file out.csv"}


@pytest.mark.slow
def test_an_older_python_is_unchecked(install, verify, tmp_path_factory):
    root = conda_python(tmp_path_factory, "python=3.8")
    install(root / "bin" / "python", *LAUNCH)
    assert "has Python 3.8, and verification needs 3.9" in verify("x = 1").reason
