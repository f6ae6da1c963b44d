"""The package as a stranger gets it, and the test suite on other versions of everything."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BRIDGE = "tests/browser/test_bridge.py"
SMOKE = [
    "tests/browser/test_demo.py",
    f"{BRIDGE}::test_a_notebook_of_our_own_is_mended_live_and_saved_static",
]


def run(*words, **options):
    subprocess.run([*map(str, words)], check=True, **options)


def uv(*words):
    run(sys.executable, "-m", "uv", "--quiet", *words)


def environment(folder, *install, python=sys.executable):
    uv("venv", "--python", python, folder)
    uv("pip", "install", "--compile-bytecode", "--python", folder, *install)
    return folder / "bin/python"


def in_browser(python, *tests):
    """These tests, from here, against a Jupyter and a kernel from that environment."""
    variables = os.environ | {"REASONIX_TEST_PYTHON": str(python), "CI": "true"}
    run(sys.executable, "-m", "pytest", "-q", "-n", "2", *tests, cwd=ROOT, env=variables)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_whole_package_and_the_extension_where_jupyter_looks(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
        (manifest,) = (
            name for name in names if name.endswith("labextensions/reasonix-nb/package.json")
        )
        script = json.loads(archive.read(manifest))["jupyterlab"]["_build"]["load"]
    assert ".data/data/share/jupyter/" in manifest
    assert manifest.replace("package.json", script) in names
    files = (path for path in (ROOT / "reasonix_nb").rglob("*") if path.is_file())
    wanted = {path.relative_to(ROOT).as_posix() for path in files if path.suffix != ".pyc"}
    assert wanted - names == set()


def test_from_the_wheel_the_demo_and_the_bridge_work(wheel, tmp_path, chromium):
    in_browser(environment(tmp_path / "env", f"{wheel}[lab]"), SMOKE[0])


@pytest.mark.slow
def test_from_a_git_url_the_demo_and_the_bridge_work(tmp_path):
    python = environment(tmp_path / "env", f"reasonix-nb[lab] @ git+{ROOT.as_uri()}", "notebook")
    in_browser(python, *SMOKE)


@pytest.mark.slow
def test_the_whole_bridge_works_in_notebook_7(monkeypatch):
    monkeypatch.setenv("REASONIX_TEST_APP", "notebook")
    in_browser(sys.executable, BRIDGE)


@pytest.mark.slow
def test_the_bridge_works_on_an_older_lab_with_ipykernel_6(wheel, tmp_path):
    old = "jupyterlab==4.1.*", "notebook==7.1.*", "ipykernel==6.29.*", "ipython==8.*", "httpx<0.28"
    in_browser(environment(tmp_path / "env", f"{wheel}[lab,mcp]", *old), "tests/browser")


@pytest.mark.slow
def test_the_suite_passes_on_the_oldest_dependencies_allowed(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = (
        each
        for name, listed in project["optional-dependencies"].items()
        if name != "test"
        for each in listed
    )
    floors = [
        each.split(",")[0].replace(">=", "==")
        for each in (*project["dependencies"], *extras)
        if ">=" in each
    ]
    (constraints := tmp_path / "floors.txt").write_text("\n".join(floors))
    suite(environment(tmp_path / "env", "-c", constraints, "-e", f"{ROOT}[test]"))


@pytest.mark.slow
def test_the_suite_passes_on_the_newest_python(tmp_path):
    """REASONIX_NEWEST_PYTHON names it; otherwise it is the newest python3.N on PATH."""
    on_path = (shutil.which(f"python3.{minor}") for minor in range(20, 10, -1))
    working = (
        p for p in on_path if p and not subprocess.run([p, "-V"], capture_output=True).returncode
    )
    python = os.environ.get("REASONIX_NEWEST_PYTHON") or next(working)
    suite(environment(tmp_path / "env", "-e", f"{ROOT}[test]", python=python))


def suite(python):
    run(python, "-m", "pytest", "-q", "-n", "2", "--ignore", "tests/packaging", cwd=ROOT)
