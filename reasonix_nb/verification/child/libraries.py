"""Snapshots of libraries' own types. A library is touched only once the notebook has loaded it."""

from __future__ import annotations

import itertools
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ..masks import mask
from ..record import COLUMNS, HANDLE, INDEX, Node
from .blobs import CHUNK_BYTES

if TYPE_CHECKING:
    from .snapshot import Snapshots

_ROWS = 50_000
drawn: weakref.WeakSet[Any] = weakref.WeakSet()
"""Figures that have been recorded as output."""


def packages(value: object) -> list[str]:
    """The packages that the value's type and its bases come from."""
    return [str(kind.__module__).partition(".")[0] for kind in type(value).__mro__]


def is_a(value: object, module: str, *names: str) -> bool:
    loaded = sys.modules.get(module)
    return bool(loaded) and isinstance(value, tuple(getattr(loaded, name) for name in names))


def snapshot(snapshots: Snapshots, value: Any) -> Node | None:
    for package in packages(value):
        if package in _READERS and (node := _READERS[package](snapshots, value)):
            return node
    return None


def _numpy(snapshots: Snapshots, value: Any) -> Node | None:
    np = sys.modules["numpy"]
    if type(value) in (np.float64, np.int64, np.bool_, np.str_):
        return snapshots.of(value.item())
    if isinstance(value, (np.generic, np.dtype)) and not isinstance(value, np.void):
        return snapshots.node(type(value).__name__, str(value))
    if is_a(value, "numpy.ma", "MaskedArray"):
        hidden = np.ma.getmaskarray(value)
        return snapshots.fields("MaskedArray", {"data": value.filled(), "mask": hidden})
    if not isinstance(value, (np.ndarray, np.void)):
        return None
    if type(value) is not np.ndarray and not isinstance(value, np.memmap):
        extras = getattr(value, "__dict__", {})
        return snapshots.fields(type(value).__name__, {**extras, "(array)": np.asarray(value)})
    if value.dtype == object and value.size and all(map(is_plot, value.flat)):
        return snapshots.node(HANDLE)
    return _array(snapshots, f"{value.dtype} array", np.asarray(value))


def _array(snapshots: Snapshots, kind: str, array: Any) -> Node:
    if array.dtype.names:
        parts = [(f"[{name!r}]", snapshots.of(array[name])) for name in array.dtype.names]
        return snapshots.node("record array", parts=parts)
    if array.dtype.kind not in "biufcmM":
        return snapshots.lines(
            kind, array.shape, _items(chunk.tolist() for chunk in _chunks(array))
        )
    chunks = (memoryview(chunk.view("u1")) for chunk in _chunks(array))
    return snapshots.bulk(kind, array.dtype.str, array.shape, chunks)


def _chunks(array: Any) -> Iterator[Any]:
    flat = array.reshape(-1) if array.ndim == 1 or array.flags.c_contiguous else array.flat
    step = max(1, CHUNK_BYTES // max(1, array.itemsize))
    for start in range(0, array.size, step):
        yield sys.modules["numpy"].ascontiguousarray(flat[start : start + step])


_items = itertools.chain.from_iterable


def _sliced(snapshots: Snapshots, kind: str, column: Any, listed: Callable[[Any], Any]) -> Node:
    slices = (listed(column[start : start + _ROWS]) for start in range(0, len(column), _ROWS))
    return snapshots.lines(kind, (len(column),), _items(slices))


def _table(snapshots: Snapshots, rows: int, parts: list[tuple[str, Node]]) -> Node:
    return snapshots.node("DataFrame", f"{rows} rows", parts)


def _pandas(snapshots: Snapshots, value: Any) -> Node | None:
    pd = sys.modules["pandas"]
    if isinstance(value, pd.DataFrame):
        parts = [(COLUMNS, snapshots.of(value.columns)), (INDEX, snapshots.of(value.index))]
        parts += [(str(name), _column(snapshots, column)) for name, column in value.items()]
        return _table(snapshots, len(value), parts + _attrs(snapshots, value))
    if isinstance(value, pd.Series):
        parts = [(".name", snapshots.of(value.name)), (INDEX, snapshots.of(value.index))]
        parts += [("", _column(snapshots, value)), *_attrs(snapshots, value)]
        return snapshots.node("Series", f"{len(value)} rows", parts)
    if isinstance(value, pd.Index):
        levels = [value.get_level_values(level) for level in range(value.nlevels)]
        parts = [
            (f"[{n}]" if n else "", _column(snapshots, level)) for n, level in enumerate(levels)
        ]
        return snapshots.node("Index", parts=[(".names", snapshots.of(list(value.names))), *parts])
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return _column(snapshots, pd.Series(value, copy=False))
    if value is pd.NA or isinstance(value, (pd.Period, pd.Interval)):
        return snapshots.node(type(value).__name__, repr(value))
    if is_a(value, "pandas.io.formats.style", "Styler"):
        html = value.to_html().replace(f"T_{value.uuid}", "T_")
        return snapshots.fields("Styler", {"data": value.data, "to_html()": html})
    if is_a(value, "pandas.core.groupby.groupby", "GroupBy"):
        # Its other attributes are caches, which depend on what has been asked of it.
        names = ("obj", "keys", "level", "as_index", "sort", "dropna", "observed", "_selection")
        return snapshots.fields("GroupBy", {name: getattr(value, name) for name in names})
    return None


def _attrs(snapshots: Snapshots, value: Any) -> list[tuple[str, Node]]:
    return [("(attrs)", snapshots.of(value.attrs))] if value.attrs else []


def _column(snapshots: Snapshots, column: Any) -> Node:
    pd, dtype = sys.modules["pandas"], column.dtype
    if is_a(column, "pandas", "RangeIndex"):
        # A piece at a time, since the index would keep the whole of `to_numpy()`.
        pieces = (column[n : n + _ROWS].to_numpy().tobytes() for n in range(0, len(column), _ROWS))
        return snapshots.bulk("int64", dtype.str, (len(column),), pieces)
    if str(dtype) == "object" and pd.api.types.infer_dtype(column) == "string":
        # pandas 3 gives text one dtype or the other, by the method that made it.
        return _array(snapshots, "str", column.to_numpy())
    if is_a(dtype, "numpy", "dtype"):
        return _array(snapshots, str(dtype), column.to_numpy())
    if isinstance(dtype, pd.DatetimeTZDtype):
        return _array(snapshots, str(dtype), column.array.tz_convert(None).to_numpy())
    values = _sliced(snapshots, str(dtype), column.array, _listed)
    if not isinstance(dtype, pd.CategoricalDtype):
        return values
    kind = "ordered category" if dtype.ordered else "category"
    return snapshots.node(
        kind, parts=[("", values), (".categories", snapshots.of(dtype.categories))]
    )


def _listed(array: Any) -> Any:
    return array.astype(object).tolist()


def _polars(snapshots: Snapshots, value: Any) -> Node | None:
    pl = sys.modules["polars"]
    if isinstance(value, pl.DataFrame):
        parts = [
            (column.name, _polars_column(snapshots, column)) for column in value.iter_columns()
        ]
        return _table(snapshots, value.height, parts)
    if isinstance(value, pl.Series):
        parts = [(".name", snapshots.of(value.name)), ("", _polars_column(snapshots, value))]
        return snapshots.node("Series", f"{len(value)} rows", parts)
    return snapshots.opaque("LazyFrame") if isinstance(value, pl.LazyFrame) else None


def _polars_column(snapshots: Snapshots, column: Any) -> Node:
    pl, kind = sys.modules["polars"], str(column.dtype)
    if column.dtype in (pl.Float64, pl.Float32, pl.Int64, pl.Int32) and not column.null_count():
        return _array(snapshots, kind, column.to_numpy())
    # Python's own times would drop the nanoseconds.
    if column.dtype == pl.Duration:
        return _sliced(snapshots, kind, column, lambda part: part.to_physical().to_list())
    if column.dtype.is_temporal():
        return _sliced(snapshots, kind, column, lambda part: part.cast(pl.String).to_list())
    return _sliced(snapshots, kind, column, lambda part: part.to_list())


def _pyarrow(snapshots: Snapshots, value: Any) -> Node | None:
    if is_a(value, "pyarrow", "Table", "RecordBatch"):
        columns = map(snapshots.of, value.columns)
        return _table(snapshots, len(value), list(zip(value.column_names, columns)))
    if not is_a(value, "pyarrow", "Array", "ChunkedArray"):
        return None
    if str(value.type) in ("double", "float", "int64", "int32") and not value.null_count:
        return _array(snapshots, str(value.type), value.to_numpy())
    return _sliced(snapshots, str(value.type), value, lambda part: part.to_pylist())


def _scipy(snapshots: Snapshots, value: Any) -> Node | None:
    sparse = sys.modules.get("scipy.sparse")
    if not sparse or not sparse.issparse(value):
        return None
    rows = value.tocsr(copy=True)
    rows.sum_duplicates()
    names = ("shape", "data", "indices", "indptr")
    return snapshots.fields(type(value).__name__, {name: getattr(rows, name) for name in names})


def _statsmodels(snapshots: Snapshots, value: Any) -> Node | None:
    kind = type(value).__name__
    if hasattr(value, "as_text"):
        return snapshots.text(kind, [mask(value.as_text())])
    # Models and results fill caches as they are used, so take what defines them.
    for names in (("params", "bse", "model"), ("endog", "exog")):
        if all(hasattr(value, name) for name in names):
            extras = [name for name in ("weights", "offset", "exposure") if hasattr(value, name)]
            return snapshots.fields(
                kind, {name: getattr(value, name) for name in (*names, *extras)}
            )
    return None


def _sklearn(snapshots: Snapshots, value: Any) -> Node | None:
    kind = type(value).__name__
    if is_a(value, "sklearn.pipeline", "Pipeline"):
        # Steps may be renamed, as variables may.
        return snapshots.fields(kind, {**vars(value), "steps": [step for _, step in value.steps]})
    if hasattr(value, "refit_time_"):
        return snapshots.fields(kind, {**vars(value), "refit_time_": None})
    return None


def _plotly(snapshots: Snapshots, value: Any) -> Node | None:
    if not hasattr(value, "to_plotly_json"):
        return None
    return snapshots.mapping("plotly figure", value.to_plotly_json())


def _widget(snapshots: Snapshots, value: Any) -> Node | None:
    if not is_a(value, "ipywidgets", "Widget"):
        return None
    if is_a(value, "ipywidgets", "IntProgress", "FloatProgress"):
        return snapshots.node(HANDLE)
    return snapshots.fields(type(value).__name__, {key: getattr(value, key) for key in value.keys})


def _sqlite(snapshots: Snapshots, value: Any) -> Node | None:
    if not is_a(value, "sqlite3", "Connection"):
        return snapshots.node(HANDLE)
    try:
        in_file = value.execute("pragma database_list").fetchone()[2]
    except sys.modules["sqlite3"].ProgrammingError:
        return snapshots.node(HANDLE)
    # What is in a file is compared as a written file.
    return snapshots.node(HANDLE) if in_file else snapshots.lines("database", (), value.iterdump())


def is_plot(value: object) -> bool:
    return is_a(value, "matplotlib.artist", "Artist") or (
        is_a(value, "matplotlib.container", "Container")
        or is_a(value, "matplotlib.colorbar", "Colorbar")
        or is_a(value, "matplotlib.gridspec", "GridSpecBase", "SubplotSpec")
        or is_a(value, "seaborn.axisgrid", "Grid", "JointGrid")
    )


def _plot(snapshots: Snapshots, value: Any) -> Node | None:
    if is_a(value, "matplotlib.figure", "Figure") and value not in drawn:
        return _pixels(snapshots, value)
    return snapshots.node(HANDLE) if is_plot(value) else None


def _pixels(snapshots: Snapshots, figure: Any) -> Node:
    from .figures import render

    shape, pixels = render(figure)
    return snapshots.bulk("figure", "pixels", shape, [pixels])


def _image(snapshots: Snapshots, value: Any) -> Node | None:
    if not is_a(value, "PIL.Image", "Image"):
        return None
    if value.mode in ("1", "L", "P", "RGB", "RGBA") and getattr(value, "n_frames", 1) == 1:
        shape = (value.height, value.width)
        return snapshots.bulk(
            f"{value.mode} image", "pixels", shape, [value.convert("RGBA").tobytes()]
        )
    return None


def _handle(snapshots: Snapshots, value: Any) -> Node:
    return snapshots.node(HANDLE)


def _test_run(snapshots: Snapshots, value: Any) -> Node | None:
    """It leads to every module, and its outcome is printed."""
    is_run = is_a(value, "unittest", "TestProgram", "TestResult", "TextTestRunner", "TestSuite")
    return snapshots.node(HANDLE) if is_run else None


def _hash(snapshots: Snapshots, value: Any) -> Node:
    return snapshots.node(value.name, value.hexdigest())


def _concurrency(snapshots: Snapshots, value: Any) -> Node | None:
    """A finished task is its result. Pools, threads and locks only serve to compute one."""
    if hasattr(value, "add_done_callback"):
        is_ready = value.done() and not value.cancelled() and not value.exception()
        return snapshots.fields("task", {"result()": value.result()}) if is_ready else None
    if hasattr(value, "successful"):
        return snapshots.fields("task", {"get()": value.get(0)})
    verbs = (
        "submit",
        "imap",
        "is_alive",
        "acquire",
        "is_set",
        "run_until_complete",
        "dispatch_next",
    )
    return snapshots.node(HANDLE) if any(hasattr(value, verb) for verb in verbs) else None


_READERS: dict[str, Callable[[Snapshots, Any], Node | None]] = {
    "numpy": _numpy,
    "pandas": _pandas,
    "polars": _polars,
    "pyarrow": _pyarrow,
    "scipy": _scipy,
    "statsmodels": _statsmodels,
    "sklearn": _sklearn,
    "plotly": _plotly,
    "ipywidgets": _widget,
    "sqlite3": _sqlite,
    "matplotlib": _plot,
    "seaborn": _plot,
    "PIL": _image,
    **dict.fromkeys(("tqdm", "csv", "_csv"), _handle),
    "unittest": _test_run,
    **dict.fromkeys(("_hashlib", "_blake2"), _hash),
    **dict.fromkeys(("asyncio", "_asyncio", "concurrent", "multiprocessing"), _concurrency),
    **dict.fromkeys(("threading", "_thread", "joblib"), _concurrency),
}
