"""Runs the lessons and stores their outputs.

    python -m benchmarks.cache_lessons [NAME ...]

measure-a-real-cache runs against llama.cpp; see llama_server.py for what that needs.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

from benchmarks.llama_server import MODEL, llama_server

LESSONS = Path(__file__).parent.parent / "notebooks"
REAL = "measure-a-real-cache"
WIDGET = "application/vnd.jupyter.widget-view+json"


def read(name: str) -> NotebookNode:
    return nbformat.read(LESSONS / f"{name}.ipynb", as_version=4)


def execute(notebook: NotebookNode, **variables: str) -> NotebookNode:
    """Run a lesson with no key, in a copy of its folder."""
    own = ("REASONIX_", "DEEPSEEK_", "LESSON_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(LESSONS, Path(folder, "notebooks"))
        client = NotebookClient(notebook, record_timing=False, store_widget_state=False)
        client.coalesce_streams = True
        return client.execute(cwd=copy, env=environment | variables)


def store(name: str, **variables: str) -> None:
    notebook = execute(read(name), **variables)
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            # Without its kernel a widget is only an error message, which would hide the fallback.
            output.get("data", {}).pop(WIDGET, None)
    notebook.metadata.language_info = {"name": "python"}
    nbformat.write(notebook, LESSONS / f"{name}.ipynb")
    print(f"Stored {name}.ipynb")


if __name__ == "__main__":
    for name in sys.argv[1:] or sorted(path.stem for path in LESSONS.glob("*.ipynb")):
        if name == REAL:
            with llama_server() as url:
                store(name, LESSON_BASE_URL=url, LESSON_MODEL=Path(MODEL).name)
        else:
            store(name)
