"""Verify model-written refactors of the corpus, and each one's twin with a slip.

python benchmarks/verify_refactors.py unseen [NAME...] [--jobs 2] [--reports]
"""

import argparse
import tempfile
import time
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from verification import corpus

from reasonix_nb.verification import Verifier

CASES = Path(__file__).with_name("refactors")


def versions(case):
    """The cells and files of the refactor, and of its twin."""
    cells, files, slip = case["cells"], case.get("files", {}), case["slip"]
    if sum(text.count(slip["old"]) for text in (*cells, *files.values())) != 1:
        raise ValueError(f"The slip's text must occur once: {slip['old']!r}")
    twin_cells = [cell.replace(slip["old"], slip["new"]) for cell in cells]
    twin_files = {name: text.replace(slip["old"], slip["new"]) for name, text in files.items()}
    return {"refactor": (cells, files), "twin": (twin_cells, twin_files)}


def check(work, notebook, cells, files):
    texts = {str(notebook.parent / name): (None, text) for name, text in files.items()}
    verifier = Verifier(notebook.parent, work / "cache")
    started = time.monotonic()
    before = corpus.cells(corpus.sources(notebook))
    return verifier.check(before, corpus.cells(cells), files=texts), time.monotonic() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", choices=sorted(p.name for p in CASES.iterdir() if p.is_dir()))
    parser.add_argument("names", nargs="*", help="parts of the names of the cases to run")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--reports", action="store_true", help="print every report")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(given.jobs) as pool:
        work, started = Path(scratch), []
        corpus.notebooks(work)
        for path in sorted((CASES / given.folder).glob("*.toml")):
            case = tomllib.loads(path.read_text())
            for kind, version in versions(case).items():
                name = f"{path.stem} {kind}"
                if any(part in name for part in given.names or [""]):
                    future = pool.submit(check, work, work / "run" / case["notebook"], *version)
                    is_hidden = kind == "twin" and not case["slip"]["visible"]
                    started.append((name, "hidden twin" if is_hidden else kind, future))
        counts = Counter()
        for name, kind, future in started:
            report, seconds = future.result()
            counts[kind, report.verdict] += 1
            is_right = (report.verdict == "same") == (kind == "refactor")
            print(f"{name}: {report.verdict}, {seconds:.1f} s{'' if is_right else ', WRONG'}")
            if given.reports or not is_right:
                print(report.text(), end="\n\n", flush=True)
    for (kind, verdict), count in sorted(counts.items()):
        print(f"{kind}, {verdict}: {count}")


if __name__ == "__main__":
    main()
