"""`same` needs everything that the edit could have affected to have been examined."""

import resource
import subprocess
import sys

import pytest

from reasonix_nb.verification import Report, Unrun
from tests.support import write_notebook

GUARD = "age = 30\nif age < 0:\n    age = 0\n"
FEE = "def fee(amount, share=%s):\n    return amount * share\n"
CHECK = "def check(a):\n    if not a:\n        raise ValueError\nrows = [1]\n"

# The original, the draft, and what the report must say.
UNEXAMINED = {
    "edited_branch": (GUARD, GUARD.replace("= 0", "= 1"), "never ran: cell 1 line 3: age = 1"),
    "edited_condition": (GUARD, GUARD.replace("< 0", "< 5"), "never ran: cell 1 line 3"),
    "deleted_guard": (GUARD, "age = 30", "(changed or deleted) age = 0"),
    "guard_on_another_variable": (
        "a = b = 1\nif a < 0:\n    raise ValueError",
        "a = b = 1\nif b < 0:\n    raise ValueError",
        "never ran",
    ),
    "deleted_handler": (
        "try:\n    n = int('1')\nexcept ValueError:\n    n = -1",
        "n = 1",
        "n = -1",
    ),
    "deleted_loop_over_nothing": ("bad = []\nfor b in bad:\n    print(b)", "bad = []", "print(b)"),
    "second_operand": ("x = 1 or 2", "x = 1 or 3", "never ran"),
    "deleted_assertion": ("n = 2\nassert n > 0", "n = 2", "check is changed or gone: assert n > 0"),
    "weakened_assertion": ("n = 2\nassert n > 1", "n = 2\nassert n > 0", "assert n > 1"),
    "check_no_longer_called": (CHECK + "check(rows)", CHECK, "changed or gone: check(rows)"),
    "unused_default": (
        FEE % 1 + "f = fee(5, 2)",
        FEE % 3 + "f = fee(5, 2)",
        "default of share: 1 -> 3",
    ),
    "name_dropped_under_unrun_code": (
        "import math\nx = 1\ndef area(r):\n    return math.pi * r",
        "x = 1\ndef area(r):\n    return math.pi * r",
        "math is no longer defined",
    ),
    "object_fed_by_the_edit": (
        "k = [1][0]\nlazy = (n * k for n in range(3))",
        "k = 1\nlazy = (n * k for n in range(3))",
        "lazy (generator) cannot be compared",
    ),
    "snapshot_fails": (
        "class A:\n    def __reduce__(self): raise MemoryError\nx = 1\na = A(); a.n = 1",
        "class A:\n    def __reduce__(self): raise MemoryError\nx = 1\na = A(); a.n = 2",
        "a (A) cannot be compared",
    ),
    "seed_dropped": (
        "import random\nok = random.Random(1).random() < 1",
        "import random\nok = random.random() < 1",
        "unseeded random numbers",
    ),
    "generators_seed_dropped": (
        "import numpy as np\nok = np.random.default_rng(1).random() < 1",
        "import numpy as np\nok = np.random.default_rng().random() < 1",
        "unseeded random numbers",
    ),
    "set_order": ("ids = sorted({2, 1})", "ids = list({2, 1})", "depends on the order of a set"),
    "changed_inside_a_function": (
        "rows = [n % 3 for n in range(9)]\nprint(len(rows))",
        "def main():\n    rows = [n % 4 for n in range(9)]\n    print(len(rows))\nmain()",
        "rows is now local to main, with another value",
    ),
    "other_computed_fallback": (
        "a = [4, 63]\nx = next(iter(a), max(a))",
        "a = [4, 63]\nx = a[0] if a else min(a)",
        "never ran",
    ),
    "other_fallback": (
        "d = {'a': 1}\nx = d.get('a', 0)",
        "d = {'a': 1}\nx = d['a'] if 'a' in d else 5",
        "never ran",
    ),
}
EXAMINED = {
    "guard_moved_and_renamed": (
        GUARD,
        "FLOOR = 0\ndef clamp(n):\n    if n < FLOOR:\n"
        "        n = FLOOR\n    return n\nage = clamp(30)",
    ),
    "branches_that_all_ran": (
        "signs = []\nfor n in (-1, 1):\n    if n < 0:\n        signs.append('-')\n"
        "    else:\n        signs.append('+')",
        "signs = ['-+'[n > 0] for n in (-1, 1)]",
    ),
    "input_of_a_check_rewritten": ("n = 2\nassert n > 0", "n = len('ab')\nassert n > 0"),
    "guarded_constant_becomes_a_parameter": (
        "v = [1]\nif not v:\n    raise ValueError\nx = v[0]",
        "def first(a):\n    if not a:\n        raise ValueError\n    return a[0]\nx = first([1])",
    ),
    "assertion_renamed": ("n = 2\nassert n > 0", "count = 2\nassert count > 0, 'empty'"),
    "unused_function_deleted": ("x = 1\n" + FEE % 1, "x = 1"),
    "changed_default_is_used": (FEE % 1 + "f = fee(5, 2)", FEE % 2 + "f = fee(5)"),
    "object_beside_the_edit": ("g = (n for n in [1])\nx = 1 + 1", "g = (n for n in [1])\nx = 2"),
    "fewer_draws": (
        "import random\nx = random.random()\nrandom.random();",
        "import random\nx = random.random()",
    ),
    "set_whose_order_is_immaterial": ("t = 1 + 2", "t = sum(n for n in {1, 2})"),
    "fallback_becomes_an_argument": (
        "d = {'a': 1}\nx = d['a'] if 'a' in d else 0",
        "d = {'a': 1}\nx = d.get('a', 0)",
    ),
    "computed_fallback_becomes_a_branch": (
        "a = [4, 63]\nx = next(iter(a), max(a))",
        "a = [4, 63]\nx = a[0] if a else a[-1]",
    ),
    "fallback_becomes_a_branch": (
        "end = 7 * 9\nx = next(iter([4]), end)",
        "def first(items, otherwise):\n    for item in items:\n        return item\n"
        "    return otherwise\nend = 7 * 9\nx = first([4], end)",
    ),
}


@pytest.mark.parametrize("name", UNEXAMINED)
def test_what_was_not_examined_makes_it_unchecked(project, name):
    before, after, said = UNEXAMINED[name]
    report = project.check(before, after)
    assert report.verdict == "unchecked", report
    assert said in report.text()
    assert "Equal: " in report.text()


@pytest.mark.parametrize("name", EXAMINED)
def test_what_the_edit_left_as_it_was_does_not(project, name):
    report = project.check(*EXAMINED[name])
    assert report.verdict == "same", report


def test_a_report_with_a_gap_cannot_say_same():
    with pytest.raises(ValueError, match="cannot be `same`"):
        Report("same", "", "", unrun=(Unrun(None, 1, "x = 1"),))


def test_a_value_that_cannot_be_stored_is_still_compared(tmp_path):
    code = "import numpy as np\nbig = np.arange(3_000_000) * %d"
    paths = [write_notebook(tmp_path / f"{n}.ipynb", code % n) for n in (1, 2)]
    done = subprocess.run(
        [sys.executable, "-m", "reasonix_nb", "verify", "--allow-unprotected", *paths],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4_000_000, 4_000_000)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1, done.stdout + done.stderr
    assert "big: the values differ" in done.stdout


@pytest.mark.parametrize(
    ("name", "text", "verdict", "said"),
    [
        ("test_new.py", "def test_it():\n    assert 1 + 1 == 2\n", "same", "1 variable"),
        ("test_new.py", "def test_it():\n    assert 1 + 1 == 3\n", "unchecked", "FAILED"),
        ("script.py", "print(1 / 0)\n", "unchecked", "script.py line 1: print(1 / 0)"),
    ],
)
def test_new_tests_are_run_and_a_new_script_is_not(project, name, text, verdict, said):
    report = project.check("x = 1", files={str(project.folder / name): (None, text)})
    assert report.verdict == verdict, report
    assert said in report.text()
    assert not list(project.folder.iterdir())


def test_code_moved_to_a_module_must_bring_its_imports(project):
    function = "def root(n):\n    if n < 0:\n        return math.nan\n    return n\n"
    files = {str(project.folder / "roots.py"): (None, function)}
    before, after = f"import math\n{function}x = root(1)", "from roots import root\nx = root(1)"
    assert (
        "roots.py line 3: math is not defined" in project.check(before, after, files=files).text()
    )
