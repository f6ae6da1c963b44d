"""How many wrong edits the verifier calls "same", and how many honest ones it doubts.

REASONIX_TEST_DATA=FOLDER python benchmarks/verify_mutants.py WORK [--jobs N]

Each answer is stored under WORK, so a stopped run carries on. Delete WORK/verdicts to score a
changed verifier without running the oracle again.
"""

import argparse
import hashlib
import itertools
import json
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from verification import corpus, edits

from reasonix_nb.storage import write_private
from reasonix_nb.verification import Verifier

MUTANTS_EACH, REFACTORS_EACH = 19, 7


def cases(notebook, kinds, count):
    sources, found = corpus.sources(notebook), {}
    start = sum(notebook.name.encode())
    for seed in itertools.count(start):
        kind = kinds[seed % len(kinds)]
        if edited := edits.edited(sources, kind, seed):
            found.setdefault(tuple(edited), kind.__name__)
        if len(found) == count:
            break
    return [(kind, list(edited)) for edited, kind in found.items()]


def stored(folder, notebook, sources, compute):
    path = folder / hashlib.sha256(repr((notebook.name, sources)).encode()).hexdigest()[:20]
    if not path.exists():
        write_private(path, json.dumps(compute()).encode())
    return json.loads(path.read_text())


def truth(old, new):
    if new["error"]:
        return "fails"
    shared = old["variables"].keys() & new["variables"].keys()
    variables = any(old["variables"][name] != new["variables"][name] for name in shared)
    differs = variables or any(old[lane] != new[lane] for lane in ("stdout", "pixels"))
    return "changes" if differs else "keeps"


def score(notebook, work, oracle_only):
    script = Path(__file__).parent / "verification" / "oracle.py"
    environment = os.environ | {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    original = corpus.sources(notebook)
    verifier = Verifier(notebook.parent, work / "cache", consent=lambda risk: True)
    rows = []
    with subprocess.Popen([sys.executable, script], env=environment, **pipes) as oracle:

        def observed(sources):
            def ask():
                print(json.dumps([str(notebook.parent), sources]), file=oracle.stdin, flush=True)
                return json.loads(oracle.stdout.readline())

            return stored(work / "oracle", notebook, sources, ask)

        def verified(sources):
            def ask():
                report = verifier.check(corpus.cells(original), corpus.cells(sources))
                return report.verdict, report.text()

            return ("", "") if oracle_only else stored(work / "verdicts", notebook, sources, ask)

        old = observed(original)
        assert not old["error"], f"{notebook.name} fails with {old['error']}"
        assert observed([*original, ""]) == old, f"{notebook.name} varies under the oracle"
        groups = {
            "refactor": cases(notebook, edits.REFACTORS, REFACTORS_EACH),
            "mutant": cases(notebook, edits.MUTATIONS, MUTANTS_EACH),
        }
        for group, edited in groups.items():
            for kind, sources in edited:
                new, (verdict, report) = observed(sources), verified(sources)
                text = "same" if not new["error"] and new["text"] == old["text"] else "changed"
                rows.append((group, truth(old, new), verdict, text, notebook.stem, kind, report))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--oracle-only", action="store_true")
    options = parser.parse_args()
    work = options.work.resolve()
    with ThreadPoolExecutor(options.jobs) as pool:
        scored = pool.map(
            lambda path: score(path, work, options.oracle_only), corpus.notebooks(work)
        )
        rows = [row for rows in scored for row in rows]

    print("| Edit | Oracle | Cases | same | changed | unchecked | Text says same |")
    for group, fact in sorted({row[:2] for row in rows}):
        chosen = [row for row in rows if row[:2] == (group, fact)]
        verdicts = Counter(row[2] for row in chosen)
        counts = [verdicts[name] for name in ("same", "changed", "unchecked")]
        by_text = sum(row[3] == "same" for row in chosen)
        print("|", " | ".join(map(str, (group, fact, len(chosen), *counts, by_text))), "|")
    print(dict(Counter(row[5] for row in rows)))
    for group, fact, verdict, _, notebook, kind, report in rows:
        doubted = group == "refactor" and verdict not in ("", "same")
        if doubted or (verdict == "same" and fact != "keeps"):
            print(f"\n{notebook}, {group} {kind}, oracle: {fact}\n{report}")
    honest = [row[2] for row in rows if row[0] == "refactor"]
    missed = any(row[0] == "mutant" and row[1] != "keeps" and row[2] == "same" for row in rows)
    return missed or honest.count("same") < 0.96 * len(honest)


if __name__ == "__main__":
    sys.exit(main())
