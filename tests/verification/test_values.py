"""Each case is one variable of a single pair of runs, which keeps these tests quick."""

import pytest

SETUP = """
import collections, dataclasses, datetime, decimal, io, random, sqlite3, threading
import numpy as np, pandas as pd, polars as pl, pyarrow as pa, scipy.sparse
import ipywidgets, plotly.graph_objects as go
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeRegressor
frame = lambda **columns: pd.DataFrame(columns)
X, y = np.arange(20.0).reshape(10, 2), np.arange(10.0) ** 2
long = lambda at, value: [value if n == at else 0.5 for n in range(5000)]
Point = dataclasses.make_dataclass("Point", ["x"])
class Slotted:
    __slots__ = ("x",)
    def __init__(self, x): self.x = x
def cycle(x):
    items = [x]; items.append(items); return items
def database(x):
    db = sqlite3.connect(":memory:"); db.execute(f"create table t as select {x} as x"); return db
def grouped(used):
    groups = frame(a=[1, 1], b=[2, 3]).groupby("a")
    return groups if not used or groups.sum() is not None else None
"""

CHANGED = {
    "one_value": (
        "frame(a=long(0, 0.5), b=long(500, 0.999))",
        "frame(a=long(0, 0.5), b=long(500, 0.9991))",
    ),
    "dtype": ("frame(a=[1, 2])", "frame(a=[1, 2]).astype('int32')"),
    "index": ("frame(a=[1, 2])", "frame(a=[1, 2]).set_axis([0, 2])"),
    "index_name": ("frame(a=[1])", "frame(a=[1]).rename_axis('n')"),
    "column_order": ("frame(a=[1], b=[2])", "frame(b=[2], a=[1])"),
    "column_label_type": ("pd.DataFrame({1: [1]})", "pd.DataFrame({'1': [1]})"),
    "repeated_column": (
        "pd.DataFrame([[1, 2]], columns=['a', 'a'])",
        "pd.DataFrame([[3, 2]], columns=['a', 'a'])",
    ),
    "row_dropped": ("frame(a=[1, 2, 3])", "frame(a=[1, 2])"),
    "multi_index": ("pd.Series([1], [['a'], ['b']])", "pd.Series([1], [['a'], ['c']])"),
    "nan_for_none": (
        "pd.Series(['a', None], dtype=object)",
        "pd.Series(['a', np.nan], dtype=object)",
    ),
    "missing": ("pd.Series([1, None], dtype='Int64')", "pd.Series([1, 0], dtype='Int64')"),
    "large_nullable": (
        "pd.Series([2**60, None], dtype='Int64')",
        "pd.Series(pd.array([2**60 + 1, None]))",
    ),
    "categories": ("pd.Categorical(['a'], ['a', 'b'])", "pd.Categorical(['a'], ['b', 'a'])"),
    "zone": ("pd.date_range('2020', periods=2, tz='UTC')", "pd.date_range('2020', periods=2)"),
    "series_name": ("pd.Series([1], name='a')", "pd.Series([1], name='b')"),
    "own_score_time": ("frame(score_time=[1])", "frame(score_time=[2])"),
    "lists_in_cells": ("frame(a=[np.ones(2)])", "frame(a=[np.zeros(2)])"),
    "styled": ("frame(a=[1, 2]).style.highlight_max()", "frame(a=[1, 2]).style.highlight_min()"),
    "shape": ("np.zeros((2, 3))", "np.zeros((3, 2))"),
    "masked": ("np.ma.array([1, 2], mask=[0, 1])", "np.ma.array([1, 2], mask=[0, 0])"),
    "tiny": ("np.array([1e-20, 1e-30])", "np.array([1e-20, 2e-30])"),
    "beside_a_giant": ("np.array([[1e15, 0.5]] * 3)", "np.array([[1e15, 0.6]] * 3)"),
    "float_identifier": ("np.array([1e15])", "np.array([1e15 + 1])"),
    "infinity": ("np.array([np.inf, 1.5])", "np.array([-np.inf, 1.5])"),
    "sparse": ("scipy.sparse.eye(3)", "scipy.sparse.eye(3, k=1)"),
    "polars_value": ("pl.DataFrame({'a': ['x', 'y']})", "pl.DataFrame({'a': ['x', 'z']})"),
    "polars_null": ("pl.Series([1.0, None])", "pl.Series([1.0, np.nan])"),
    "polars_nanosecond": (
        "pl.Series([1]).cast(pl.Datetime('ns'))",
        "pl.Series([2]).cast(pl.Datetime('ns'))",
    ),
    "arrow": ("pa.table({'a': [1, None]})", "pa.table({'a': [2, None]})"),
    "parameter": ("Ridge(1.0)", "Ridge(2.0)"),
    "fitted": ("Ridge().fit(X, y)", "Ridge().fit(X[1:], y[1:])"),
    "tree": (
        "DecisionTreeRegressor(random_state=0).fit(X, y)",
        "DecisionTreeRegressor(random_state=0).fit(X, y + 1)",
    ),
    "plotly": ("go.Figure(go.Bar(y=[1, 2]))", "go.Figure(go.Bar(y=[1, 3]))"),
    "widget": ("ipywidgets.IntSlider(1)", "ipywidgets.IntSlider(2)"),
    "int_for_float": ("1", "1.0"),
    "bool_for_int": ("[1] * 2000", "[True] * 2000"),
    "long_list": ("long(4000, 1.5)", "long(4000, 1.6)"),
    "long_text": ("'a' * 5000 + 'b'", "'a' * 5000 + 'c'"),
    "address_in_data": ("'<a at 0x7f0000000001>'", "'<a at 0x7f0000000002>'"),
    "tuple_for_list": ("[1]", "(1,)"),
    "key_order": ("{'a': 1, 'b': 2}", "{'b': 2, 'a': 1}"),
    "members": ("{1, 2}", "{1, 3}"),
    "counter": ("collections.Counter('ab')", "collections.Counter('abb')"),
    "defaults": ("collections.defaultdict(list, a=[1])", "collections.defaultdict(list, a=[2])"),
    "record": ("Point(1)", "Point(2)"),
    "slots": ("Slotted(1)", "Slotted(2)"),
    "cyclic": ("cycle(1)", "cycle(2)"),
    "money": ("decimal.Decimal('1.10')", "decimal.Decimal('1.11')"),
    "buffer": ("io.StringIO('a')", "io.StringIO('b')"),
    "in_memory": ("database(1)", "database(2)"),
    "function": ("{'f': np.mean}", "{'f': np.median}"),
    "ufunc": ("[np.sin]", "[np.cos]"),
    "surrogate": ("'\\udc80'", "'\\udc81'"),
    "huge": ("10**5000", "10**5000 + 1"),
}

SAME = {
    "rounding": ("0.1 + 0.2 + 0.3", "0.3 + 0.2 + 0.1"),
    "near_zero": ("frame(a=[1.5, 2.5, 1e-17])", "frame(a=[1.5, 2.5, -3e-17])"),
    "nans": ("np.array([np.nan, 0.1 + 0.2])", "np.array([-np.nan, 0.3])"),
    "numpy_scalar": ("sum([1, 2])", "np.sum([1, 2])"),
    "layout": ("X.copy()", "np.asfortranarray(X)"),
    "range_index": ("frame(a=[1, 2])", "frame(a=[1, 2]).set_axis([0, 1])"),
    "set_order": ("{0, 8, 16}", "{16, 8, 0}"),
    "cached_groups": ("grouped(False)", "grouped(True)"),
    "own_function": ("[lambda a: a]", "[lambda b: b]"),
    "search": ("GridSearchCV(Ridge(), {'alpha': [1, 2]}, cv=2).fit(X, y)",) * 2,
    "search_table": ("pd.DataFrame(search.cv_results_)",) * 2,
    "unseeded": ("random.random(), np.random.rand(), np.random.default_rng().random()",) * 2,
    "hashed": ("list({'a', 'b', 'c', 'd'})",) * 2,
    "lock": ("threading.Lock()",) * 2,
    "generator": ("(n for n in [1])", "(n for n in [2])"),
}


@pytest.fixture(scope="module")
def report(check_once):
    cases = (CHANGED | SAME).items()
    sides = ([SETUP, *(f"{name} = {pair[side]}" for name, pair in cases)] for side in (0, 1))
    return check_once(*sides)


def about(report, name):
    return [
        d for d in report.differences if d.cell.position == list(CHANGED | SAME).index(name) + 2
    ]


@pytest.mark.parametrize("name", CHANGED)
def test_a_change_is_found(report, name):
    assert report.verdict == "changed"
    assert about(report, name)[0].variable.startswith(name)


@pytest.mark.parametrize("name", SAME)
def test_an_equal_value_raises_no_alarm(report, name):
    assert not about(report, name)


def test_only_what_has_no_state_to_read_goes_uncompared(report):
    assert [gap.what for gap in report.gaps] == ["generator (generator) cannot be compared"]


def test_the_table_names_the_cell_variable_column_and_first_row(report):
    row = ["2", "one_value", "b", "500", "0.999", "0.9991", "1 of 5000 differ"]
    assert list(map(str, report.table.iloc[0])) == row


def test_rounding_is_owned_up_to(report):
    assert "equal within rounding: rounding, near_zero, nans" in report.notes


def test_the_text_is_bounded_and_names_cells_for_its_reader(report):
    assert len(report.text().splitlines()) < 20
    assert (
        "cell 2 one_value['b']: 1 of 5000 differ, first at row 500: 0.999 -> 0.9991"
        in report.text()
    )
    assert "c2 one_value" in report.text(handles=True)
