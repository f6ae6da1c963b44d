import base64
import io
import re

import pytest
from PIL import Image

SETUP = """
import os, subprocess, sys, asyncio, ctypes
import matplotlib.pyplot as plt, pandas as pd, plotly.graph_objects as go
from IPython.display import HTML, Markdown, display
%matplotlib inline
"""

# Each N is 1 before and 2 after.
CHANGED = {
    "print": "print(N)",
    "descriptor": "os.write(1, b'N\\n');",
    "c_library": "ctypes.CDLL(None).puts(b'c N');",
    "subprocess": "subprocess.run(['echo', 'run N']);",
    "bang": "!echo bang N",
    "bash": "%%bash\necho bash N",
    "timed": "%%time\nprint('timed', N)",
    "captured": "%%capture kept\ndisplay(pd.Series([N]))",
    "awaited": "await asyncio.sleep(0, N)",
    "own_time_label": "print('Time:        10:00:0N')",
    "hidden_row": "pd.DataFrame({'a': [0] * 500 + [N] + [0] * 500})",
    "option": "with pd.option_context('display.precision', N): display(pd.Series([0.123]))",
    "html": "HTML('<b>N</b>')",
    "markdown": "Markdown('*N*')",
    "updated": "display('wait', display_id=True).update('done N')",
    "plotly": "go.Figure(go.Bar(y=[N])).show()",
    "line": "plt.figure(figsize=(2, 1)); plt.plot([0, N, 3]);",
    "outside_frame": "plt.figure(figsize=(2, 1)).gca().text(3, 0, 'N');",
    "markup": "print('<script>alert(N)</script> $x$ \\x1b[2J')",
}


@pytest.fixture(scope="module")
def report(check_once):
    sides = ([SETUP, *(re.sub(r"N\b", n, code) for code in CHANGED.values())] for n in "12")
    return check_once(*sides)


@pytest.mark.parametrize("name", CHANGED)
def test_a_changed_output_is_traced_to_its_cell(report, name):
    assert list(CHANGED).index(name) + 2 in [d.cell.position for d in report.differences]


def test_changed_figures_are_shown_side_by_side(report):
    sources = re.findall(r'src="data:image/png;base64,([^"]+)"', report._repr_html_())
    before, after, *_ = (Image.open(io.BytesIO(base64.b64decode(data))) for data in sources)
    assert len(sources) == 4
    assert before.size == after.size and before.tobytes() != after.tobytes()


def test_printed_text_stays_text(report):
    assert "<script>" not in report._repr_html_()
    assert "&lt;script&gt;" in report._repr_html_()
    assert all("\x1b" not in difference.text() for difference in report.differences)


def test_noise_and_cell_boundaries_are_ignored(project):
    parts = [
        "import matplotlib.pyplot as plt, numpy as np, pandas as pd, statsmodels.api as sm",
        "print(object()); draws = np.random.default_rng().random(9)",
        "%time total = draws.sum()",
        "%timeit -n1 -r2 draws.sum()",
        "fit = sm.OLS(draws, np.arange(9)).fit(); print(fit.summary()); display(fit.summary())",
        "display(pd.DataFrame(draws).style.bar())",
        "plt.figure(figsize=(2, 1)); lines = plt.plot(draws); plt.hist(draws)",
    ]
    report = project.check(parts, ["import scipy.stats\n" + "\n".join(parts) + ";"])
    assert report.verdict == "same", report
    assert "1 figure" in report.reason


def test_figures_that_a_file_backend_never_shows_are_compared(project):
    code = (
        "import matplotlib; matplotlib.use('agg'); import matplotlib.pyplot as p; p.plot([0, %d]);"
    )
    assert project.check(code % 1, code % 2).differences[0].variable == "figure"


def test_a_merge_that_drops_a_displayed_value_is_a_change(project):
    [difference] = project.check(["1", "2"], ["1\n2"]).differences
    assert (difference.before, difference.after) == ("1", "(absent)")


def test_a_shell_command_sees_the_variables_of_its_function(project):
    code = "def say(word):\n    !echo {word} $word {{x}}\nsay('%s')"
    [difference] = project.check(code % "a", code % "b").differences
    assert (difference.before, difference.after) == ("a a {x}", "b b {x}")


def test_a_librarys_new_warnings_are_a_note(project):
    report = project.check("x = 1", "x = 1\nimport re; re.compile('[[a]');")
    assert report.verdict == "same"
    assert report.notes == ("new FutureWarning: Possible nested set at position 1",)


FIT = "from sklearn.linear_model import Ridge\nX, y = [[0], [1]], [0, 1]\nmodel = Ridge()"


@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        ("def train():\n    model.fit(X, y)\ntrain()", "same"),
        ("def train():\n    return model.fit(X, y)\ntrain()", "same"),
        ("def train():\n    Ridge().fit(X, y)\ntrain()\ndel model", "changed"),
    ],
)
def test_the_echo_of_a_fit_may_go_if_the_model_stays(project, after, verdict):
    assert project.check([FIT, "model.fit(X, y)"], [FIT, after]).verdict == verdict
