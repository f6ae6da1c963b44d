"""What may become of a variable in an honest refactor, and what may not."""

import pytest

DATA = "readings = [3.5, 1.25, 8.0, 4.75, 2.5, 9.25]\n"
TABLE = """import pandas as pd
sales = pd.DataFrame({"shop": list("abcabcab"), "units": range(8), "price": [1.5] * 7 + [None]})
"""
SHOW = "def show(rows):\n    print(rows[:2])\n"

HONEST = {
    "result_renamed": ("top = max(readings)", "largest = max(readings)"),
    "results_in_a_dict": (
        "low = min(readings)\nhigh = max(readings)",
        "limits = {'low': min(readings), 'high': max(readings)}",
    ),
    "result_in_an_object": (
        "spread = max(readings) - min(readings)",
        "import types\nstudy = types.SimpleNamespace(range=max(readings) - min(readings))",
    ),
    "temporary_inlined": ("n = len(readings)\nprint(n)", "print(len(readings))"),
    "loop_becomes_comprehension": (
        "halves = []\nfor r in readings:\n    h = r / 2\n    halves.append(h)",
        "halves = [r / 2 for r in readings]",
    ),
    "unwanted_half_of_a_pair": (
        "whole, rest = divmod(readings[0], 1)\nprint(whole)",
        "print(readings[0] // 1)",
    ),
    "reused_name_keeps_its_first_value": (
        "part = readings[:3]\nprint(part)\npart = readings[3:]\nprint(part)",
        "part = readings[:3]\nprint(part)\ndef rest():\n    print(readings[3:])\nrest()",
    ),
    "reused_name_split_in_two": (
        "rows = sorted(readings)\nprint(rows)\nrows = rows[1:]",
        "rows = sorted(readings)\nprint(rows)\ntrimmed = rows[1:]",
    ),
    "pasted_blocks_become_a_loop": (
        "mean = sum(readings[:3]) / 3\nprint(mean)\nmean2 = sum(readings[3:]) / 3\nprint(mean2)",
        "for half in (readings[:3], readings[3:]):\n    mean = sum(half) / 3\n    print(mean)",
    ),
    "name_passes_to_another_value": (
        "values = sorted(readings)\nv2 = [v * 2 for v in values]\nprint(v2)",
        "values = [v * 2 for v in sorted(readings)]\nprint(values)",
    ),
    "same_shape_is_no_pair": (
        "doubled = [r * 2 for r in readings]\nprint(sum(doubled))",
        "weights = [2] * 6\nprint(sum(r * w for r, w in zip(readings, weights)))",
    ),
    "timer_moves_into_a_function": (
        "import time\nt = time.perf_counter()\nspent = time.perf_counter() - t\nx = 1",
        "import time\ndef work():\n    t = time.perf_counter()\n    return 1\nx = work()",
    ),
    "text_column_made_another_way": (
        TABLE + "sales['code'] = sales.shop.str.upper()",
        TABLE + "sales['code'] = sales.shop.astype(object).str.upper()",
    ),
    "scalars_become_a_series": (
        TABLE + "units = sales.units.mean()\nprice = sales.price.mean()",
        TABLE + "means = sales[['units', 'price']].mean()",
    ),
    "split_keeps_the_target_column": (
        TABLE + "X_fit = sales[['units']][:6]\nprint(X_fit.units.sum())",
        TABLE + "fit = sales[:6]\nprint(fit.units.sum())",
    ),
}
WRONG = {
    "result_renamed_and_changed": ("top = max(readings)", "peak = max(readings[:-1])"),
    "result_changed_in_a_dict": ("low = min(readings)", "limits = {'floor': readings[0]}"),
    "result_left_in_a_function": (
        "top = max(readings)",
        "def main():\n    best = max(readings)\nmain()",
    ),
    "results_swapped_under_new_names": (
        "fit_error = readings[0]\ntest_error = readings[1]",
        "errors = {'fit': readings[1], 'test': readings[0]}",
    ),
    "results_swapped_under_their_names": (
        "low = min(readings)\nhigh = max(readings)",
        "high, low = min(readings), max(readings)",
    ),
    "scratch_changed_under_its_name": (
        "capped = [min(r, 8.5) for r in readings]\nprint(capped[:2])",
        "capped = [min(r, 9.5) for r in readings]\nprint(capped[:2])",
    ),
    "scratch_changed_under_another_name": (
        "capped = [min(r, 8.5) for r in readings]\nprint(capped[:2])",
        "def limit(rows):\n    return [min(r, 9.5) for r in rows]\n"
        "z = limit(readings)\nprint(z[:2])",
    ),
    "return_value_not_assigned": (
        SHOW + "rows = list(readings)\nrows = [r for r in rows if r < 9]\nshow(rows)",
        SHOW + "def tidy(a):\n    return [r for r in a if r < 9]\n"
        "rows = list(readings)\ntidy(rows)\nshow(rows)",
    ),
    "wrong_value_returned": (
        "ranks = sorted(readings)\nprint(ranks)",
        "def rank(a):\n    ordered = sorted(a)\n    print(ordered)\n    return a\n"
        "out = rank(readings)",
    ),
    "earlier_stage_returned": (
        "scaled = [2 * r for r in sorted(readings)]\nprint(scaled)",
        "def make():\n    a = sorted(readings)\n    b = [2 * r for r in a]\n    print(b)\n"
        "    return a\nout = make()",
    ),
    "first_round_returned_for_the_last": (
        "for n in range(100):\n    row = [n, n + 1]\nprint(row)",
        "def run():\n    rows = [[n, n + 1] for n in range(100)]\n    print(rows[-1])\n"
        "    return rows[0]\nfinal = run()",
    ),
    "argument_mutated_under_another_name": (
        "ordered = sorted(readings)\nprint(ordered[-1])",
        "def last(a):\n    return a.pop()\nz = sorted(readings)\nprint(last(z))",
    ),
    "copy_changed_instead_of_the_variable": (
        "rows = list(readings)\nrows.sort()\nprint(rows)",
        "def order(a):\n    a = a[:]\n    a.sort()\n    print(a)\nz = readings[:]\norder(z)",
    ),
    "renamed_variable_overwritten": (
        "ordered = sorted(readings)\nprint(ordered)\nprint(readings[:2])",
        "z = sorted(readings)\nprint(z)\nz = readings[:2]\nprint(z)",
    ),
    "result_becomes_a_copy_of_its_input": (
        "small = [r for r in readings if r < 9]",
        "chosen = [r for r in readings if r < 90]",
    ),
    "chain_loses_its_last_step": ("a = sorted(readings)\nb = a[:3]", "out = sorted(readings)"),
    "setting_changed_in_a_dict": (
        "alpha = 0.05\nprint(0.01 < alpha)",
        "SETTINGS = {'alpha': 0.5}\nprint(0.01 < SETTINGS['alpha'])",
    ),
    "threshold_renamed_and_changed": ("t = 0.5\nprint(1 > t)", "cut = 0.6\nprint(1 > cut)"),
    "answer_of_a_search": (
        "for r in readings:\n    if r > 5:\n        break",
        "for r in readings:\n    if r > 8:\n        break",
    ),
    "value_kept_by_a_closure": tuple(
        f"def times(k):\n    return lambda x: k * x\nscale = times({k})" for k in (2, 3)
    ),
    "column_changed_in_the_callers_table": (
        "halves = [r / 2 for r in readings]\nprint(-halves[0])",
        "import pandas as pd\ndef show(t):\n    t['h'] = -t['h']\n    print(t['h'][0])\n"
        "table = pd.DataFrame({'h': [r / 2 for r in readings]})\nshow(table)",
    ),
    "side_effect_turns_one_variable_into_another": (
        "whole = sorted(readings)\npart = whole[:-1]\nprint(part)",
        "def trim(a):\n    a.pop()\n    print(a)\nz = sorted(readings)\ntrim(z)",
    ),
    "tuple_not_unpacked": (
        "ordered = sorted(readings)",
        "def order():\n    return sorted(readings), readings[:2]\nordered = order()",
    ),
    "loop_overwrites_a_variable": (
        "rows = sorted(readings)\nprint(rows[:1])\nprint(rows[:2])",
        "rows = sorted(readings)\nfor rows in (rows[:1], rows[:2]):\n    print(rows)",
    ),
    "assigned_function_changed": ("x = 1\npick = min", "x = 1\npick = max"),
    "one_row_of_a_renamed_table": (
        TABLE + "full = sales.fillna(0)\nfull.head(2)",
        TABLE + "def fill(t):\n    return t.fillna(1)\nready = fill(sales)\nready.head(2)",
    ),
}


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_refactor_is_the_same(project, name):
    report = project.check(*(DATA + code for code in HONEST[name]))
    assert report.verdict == "same", report


@pytest.mark.parametrize("name", WRONG)
def test_a_slip_that_no_output_shows_is_a_change(project, name):
    report = project.check(*(DATA + code for code in WRONG[name]))
    assert report.verdict == "changed", report
    assert not {"stdout", "output"} & {difference.variable for difference in report.differences}


def test_the_report_shows_the_pairs_and_what_is_gone(project):
    report = project.check(
        "a = [1, 2]\nspare = a * 2\nn = len(a)\nprint(n)", "numbers = [1, 2]\nprint(len(numbers))"
    )
    assert report.verdict == "same"
    assert report.notes == (
        "deleted, and read by nothing: spare",
        "renamed or moved: a -> numbers",
        "temporaries no longer kept: n",
    )


def test_an_unread_value_that_matches_nothing_leaves_it_unchecked(project):
    report = project.check(
        DATA + "big = [r for r in readings if r > 4]\nprint(len(big))",
        DATA + "print(sum(r > 4 for r in readings))\nchosen = sorted(readings)[4:]",
    )
    assert report.verdict == "unchecked"
    assert "nothing reads chosen; if it stands for big" in report.text()


def test_a_model_may_become_a_step_of_a_pipeline(project):
    setup = """from sklearn import linear_model as lm, pipeline, preprocessing as pre
X, y = [[0], [1], [3]], [0, 1, 2]"""
    before = [
        setup,
        "Z = pre.MinMaxScaler().fit_transform(X)\nmodel = lm.Ridge()",
        "model.fit(Z, y)",
    ]
    after = "model = pipeline.make_pipeline(pre.MinMaxScaler(), lm.Ridge(%s)).fit(X, y)"
    assert project.check(before, [setup, after % ""]).verdict == "same"
    assert project.check(before, [setup, after % "2.0"]).verdict == "changed"


def test_an_edit_that_leaves_every_name_alone_runs_each_side_once(project):
    project.check("x = 1 + 1\ny = x", "x = 2\ny = x")
    assert not any("again" in line for line in project.lines)
