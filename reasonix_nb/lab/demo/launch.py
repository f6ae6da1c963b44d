"""`reasonix-nb demo`: JupyterLab on a working copy of a messy analysis."""

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from reasonix_nb.errors import ReasonixError
from reasonix_nb.lab.demo.script import practice_server
from reasonix_nb.llm.endpoint import resolve
from reasonix_nb.settings import load
from reasonix_nb.storage import private_folder

NOTEBOOK = "bakery.ipynb"


def launch(lab_options: Sequence[str], echo: Callable[[str], None]) -> int:
    if not all(map(importlib.util.find_spec, ("jupyterlab", "matplotlib"))):
        raise ReasonixError("The demo needs two more packages: pip install jupyterlab matplotlib")
    settings = load()
    endpoint, environment = resolve(settings), dict(os.environ)
    folder = Path(tempfile.mkdtemp(prefix="copy-", dir=private_folder(settings.folder / "demo")))
    for file in Path(__file__).with_name("files").glob("bakery*"):
        shutil.copyfile(file, folder / file.name)
    echo(f"Your working copy is {folder / NOTEBOOK}")
    with ExitStack() as stack:
        if endpoint.key or not endpoint.is_deepseek:
            echo(f"Prompts go to {endpoint.model} at {endpoint.url}.")
        else:
            environment["REASONIX_BASE_URL"] = stack.enter_context(practice_server()).url
            # Simulated usage stays out of the user's real ledger.
            environment["REASONIX_HOME"] = str(folder / ".reasonix")
            echo(
                "There is no API key, so the practice server answers: its replies are scripted and "
                "its figures simulated. For DeepSeek, run `reasonix-nb login` and start again."
            )
        as_root = ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        default_url = f"--LabApp.default_url=/lab/tree/{NOTEBOOK}"
        command = [sys.executable, "-m", "jupyterlab", default_url, *as_root, *lab_options]
        lab = subprocess.Popen(command, cwd=folder, env=environment)
        while True:
            try:
                return lab.wait()
            except KeyboardInterrupt:
                pass  # JupyterLab got it too, and asks whether to shut down.
