"""How long a check takes beside running both versions with nbclient.

REASONIX_TEST_DATA=FOLDER python benchmarks/verify_speed.py [--rounds N] [NAME...]

The edit is a rename. The first three timings are of whole commands. The last is the wait for
`Verifier.check` once `Verifier.prepare` has had time to finish, as it has within a turn.
"""

import argparse
import ctypes
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nbformat
import psutil
from verification import corpus, edits

from reasonix_nb.verification import Verifier

NBCLIENT = """
import sys, nbclient, nbformat
for path in sys.argv[1:]:
    nbclient.execute(nbformat.read(path, 4), kernel_name="python3")
"""
COLUMNS = ("nbclient", "first", "repeat", "early start")
PR_SET_CHILD_SUBREAPER = 36


def cpu_so_far():
    """A sandbox outlives bwrap for a moment, and its time counts only once it is waited for."""
    for child in psutil.Process().children():
        child.wait()
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def timed(command, **options):
    cpu, start = cpu_so_far(), time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, **options)
    return time.perf_counter() - start, cpu_so_far() - cpu


def early_start(folder, cache, before, after):
    cpu = cpu_so_far()
    verifier = Verifier(folder, cache, consent=lambda risk: True)
    verifier.prepare(corpus.cells(before))
    busy = None
    while busy != (busy := [p.cpu_times() for p in psutil.Process().children(recursive=True)]):
        time.sleep(1)
    start = time.perf_counter()
    report = verifier.check(corpus.cells(before), corpus.cells(after))
    assert report.verdict == "same", report
    return time.perf_counter() - start, cpu_so_far() - cpu


def one_round(notebook, home):
    before = corpus.sources(notebook)
    after = edits.edited(before, edits.rename, 0)
    paths = [notebook.with_name(name) for name in ("before.ipynb", "after.ipynb")]
    for path, sources in zip(paths, (before, after), strict=True):
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    shutil.rmtree(home, ignore_errors=True)
    verify = [
        Path(sys.executable).with_name("reasonix-nb"),
        "verify",
        *paths,
        "--allow-unprotected",
    ]
    environment = os.environ | {"REASONIX_HOME": str(home)}
    return [
        timed([sys.executable, "-c", NBCLIENT, *paths], cwd=notebook.parent),
        timed(verify, env=environment),
        timed(verify, env=environment),
        early_start(notebook.parent, home / "early", before, after),
    ]


def row(name, times):
    (wall, cpu), *others = times
    shares = [f"{w / wall:.2f} ({c / cpu:.2f})" for w, c in others]
    print("|", " | ".join([name, f"{wall:.1f} s ({cpu:.1f} s)", *shares]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    print(f"Wall time (CPU time), load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    print("| Notebook |", " | ".join(COLUMNS), "|")
    table = []
    with tempfile.TemporaryDirectory() as work:
        for notebook in corpus.notebooks(Path(work)):
            if options.names and notebook.stem not in options.names:
                continue
            rounds = [one_round(notebook, Path(work, "home")) for _ in range(options.rounds)]
            table.append(combined(rounds, statistics.median))
            row(notebook.stem, table[-1])
    row("all", combined(table, sum))


def combined(rows, function):
    columns = zip(*rows, strict=True)
    return [[function(values) for values in zip(*column, strict=True)] for column in columns]


if __name__ == "__main__":
    main()
