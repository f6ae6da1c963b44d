import json
import os
import shutil
import subprocess
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_binders_steps_give_a_jupyterlab_with_the_extension_and_working_lessons(tmp_path):
    clone, environment = tmp_path / "clone", tmp_path / "environment"
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    venv.create(environment, with_pip=True)
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
        "PATH": f"{environment / 'bin'}{os.pathsep}{os.defpath}",
        "JUPYTER_DATA_DIR": str(tmp_path / "data"),
        "JUPYTER_CONFIG_DIR": str(tmp_path / "config"),
    }

    def run(*command):
        done = subprocess.run(command, cwd=clone, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    run("binder/postBuild")
    listed = run("jupyter", "labextension", "list").splitlines()
    for extension in ("reasonix-nb", "jupyterlab-manager"):
        assert any(extension in line and "enabled" in line and "OK" in line for line in listed)
    lessons = sorted(clone.glob("notebooks/*.ipynb"))
    assert run("jupyter", "trust", *lessons).count("already signed") == len(lessons)
    run("jupyter", "execute", "--inplace", *lessons)
    assert "Practice server" in json.dumps(
        json.loads((clone / "notebooks/tour.ipynb").read_bytes())
    )
