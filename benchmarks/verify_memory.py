"""Peak memory while a 1 GB frame with one changed value is compared.

python benchmarks/verify_memory.py
"""

import contextlib
import tempfile
import time
from pathlib import Path

import psutil
from verification import corpus

from reasonix_nb.verification import Verifier

FRAME = """
import numpy as np, pandas as pd
df = pd.DataFrame(np.random.default_rng(0).random(({rows}, 10)), copy=False)
"""
ROWS = 12_500_000


def peaks(rows):
    """The most held by all processes together, and by the one that compares."""
    samples = []

    def sample(_):
        sizes = []
        for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                sizes.append(process.memory_info().rss)
        samples.append((sum(sizes), sizes[0]))

    before = [FRAME.format(rows=rows), "df"]
    after = [before[0] + f"df.iloc[{rows - 5}, 7] += 0.001", "df"]
    with tempfile.TemporaryDirectory() as folder:
        verifier = Verifier(Path(folder), Path(folder, "cache"), consent=bool, progress=sample)
        start = time.perf_counter()
        report = verifier.check(corpus.cells(before), corpus.cells(after))
    print(f"{rows:,} rows, {time.perf_counter() - start:.1f} s: {report.differences[0].text()}")
    return [max(sizes) / 1e9 for sizes in zip(*samples, strict=True)]


if __name__ == "__main__":
    (idle, idle_own), (total, own) = peaks(10), peaks(ROWS)
    print(f"All processes: {total:.2f} GB, or {total - idle:.2f} GB more than with 10 rows")
    print(f"The comparing process: {own:.2f} GB, or {own - idle_own:.2f} GB more")
