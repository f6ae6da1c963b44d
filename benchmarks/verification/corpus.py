"""The notebooks that the verifier's benchmarks run on, copied so that they can be written to."""

import os
import shutil
import sys
from pathlib import Path

from reasonix_nb.notebook.cells import Cell, runnable
from reasonix_nb.notebook.ipynb.file import read_cells


def notebooks(work: Path) -> list[Path]:
    data = Path(os.environ.get("REASONIX_TEST_DATA", ""), "corpus", "run")
    if not data.is_dir():
        sys.exit("Set REASONIX_TEST_DATA to a folder that holds corpus/run.")
    if not (work / "run").exists():
        shutil.copytree(data, work / "run", copy_function=shutil.copyfile)
        for folder, _, _ in os.walk(work / "run"):
            Path(folder).chmod(0o755)
    return [work / "run" / path.relative_to(data) for path in sorted(data.rglob("*.ipynb"))]


def sources(notebook: Path) -> list[str]:
    return [cell.code for cell in runnable(read_cells(notebook))]


def cells(sources: list[str]) -> list[Cell]:
    return [Cell(f"c{number}", "code", source) for number, source in enumerate(sources, 1)]
