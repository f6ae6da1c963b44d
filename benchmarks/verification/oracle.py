"""What a seeded run of some cells leaves behind, found with `exec` and nothing of the verifier's.

Reads one JSON job a line and answers each with a line. Every job runs in a fork, so that the
libraries are imported once.
"""

import ast
import contextlib
import hashlib
import io
import json
import os
import random
import re
import signal
import sys
import warnings

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn  # noqa: F401
import sklearn.base
import sklearn.cluster
import sklearn.ensemble
import sklearn.svm

ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def describe(value):
    """Text that changes when the value does. None for code, plots and whatever else."""
    if isinstance(value, pd.DataFrame | pd.Series | pd.Index):
        frame = pd.DataFrame(value)
        return frame.to_csv() + str(list(frame.dtypes))
    if isinstance(value, np.ndarray):
        items = describe(value.tolist()) if value.dtype == object else value.tolist()
        return f"{value.dtype} {items}"
    if isinstance(value, list | tuple):
        return str([text for text in map(describe, value) if text is not None])
    if isinstance(value, dict):
        return str({k: describe(v) for k, v in value.items() if "time" not in str(k)})
    if isinstance(value, sklearn.base.BaseEstimator):
        return describe(vars(value))
    if isinstance(value, int | float | str | np.generic | None):
        return repr(value)
    return None


def digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


def run(cells):
    seen = {"error": "", "stdout": "", "pixels": [], "text": [], "variables": {}}

    def show(*_, **__):
        for figure in map(plt.figure, plt.get_fignums()):
            figure.canvas.draw()
            seen["pixels"].append(digest(figure.canvas.buffer_rgba()))
        plt.close("all")

    plt.show = show
    random.seed(2024)
    np.random.seed(2024)
    default_rng = np.random.default_rng
    np.random.default_rng = lambda seed=None: default_rng(2024 if seed is None else seed)
    variables = {}
    for source in cells:
        body = ast.parse(re.sub(r"(?m)^%.*", "", source)).body
        last = body.pop().value if body and isinstance(body[-1], ast.Expr) else ast.Constant(None)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                exec(compile(ast.Module(body, []), "cell", "exec"), variables)
                value = eval(ast.unparse(last), variables)
                show()
            except Exception as error:
                return seen | {"error": type(error).__name__}
        seen["stdout"] += ADDRESS.sub("", printed.getvalue())
        if text := printed.getvalue() + ("" if value is None else repr(value)):
            seen["text"].append(digest(ADDRESS.sub("", text).encode()))
    for name, value in variables.items():
        if not name.startswith("__") and (text := describe(value)) is not None:
            seen["variables"][name] = digest(text.encode())
    return seen | {"stdout": digest(seen["stdout"].encode())}


if __name__ == "__main__":
    matplotlib.use("agg")
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        if not os.fork():
            signal.alarm(600)
            folder, cells = json.loads(line)
            os.chdir(folder)
            print(json.dumps(run(cells)), flush=True)
            os._exit(0)
        if os.wait()[1]:
            print(json.dumps({"error": "killed"}), flush=True)
