"""Snapshots of libraries' own types. A library is touched only once the notebook has loaded it."""

from __future__ import annotations

import itertools
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ..masks import mask, timings
from ..record import COLUMNS, INDEX, Node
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


def snapshot(take: Snapshots, value: Any) -> Node | None:
    for package in packages(value):
        if package in _READERS and (node := _READERS[package](take, value)):
            return node
    return None


def _numpy(take: Snapshots, value: Any) -> Node | None:
    np = sys.modules["numpy"]
    if type(value) in (np.float64, np.int64, np.bool_, np.str_):
        return take.of(value.item())
    if isinstance(value, (np.generic, np.dtype)) and not isinstance(value, np.void):
        return take.node(type(value).__name__, str(value))
    if is_a(value, "numpy.ma", "MaskedArray"):
        hidden = np.ma.getmaskarray(value)
        return take.fields("MaskedArray", {"data": value.filled(), "mask": hidden})
    if not isinstance(value, (np.ndarray, np.void)):
        return None
    if type(value) is not np.ndarray and not isinstance(value, np.memmap):
        extras = getattr(value, "__dict__", {})
        return take.fields(type(value).__name__, {**extras, "(array)": np.asarray(value)})
    if value.dtype == object and value.size and all(map(_is_plot, value.flat)):
        return take.node("handle")
    return _array(take, f"{value.dtype} array", np.asarray(value))


def _array(take: Snapshots, kind: str, array: Any) -> Node:
    if array.dtype.names:
        parts = [(f"[{name!r}]", take.of(array[name])) for name in array.dtype.names]
        return take.node("record array", parts=parts)
    if array.dtype.kind not in "biufcmM":
        return take.lines(kind, array.shape, _items(chunk.tolist() for chunk in _chunks(array)))
    chunks = (memoryview(chunk.view("u1")) for chunk in _chunks(array))
    return take.bulk(kind, array.dtype.str, array.shape, chunks)


def _chunks(array: Any) -> Iterator[Any]:
    flat = array.reshape(-1) if array.ndim == 1 or array.flags.c_contiguous else array.flat
    step = max(1, CHUNK_BYTES // max(1, array.itemsize))
    for start in range(0, array.size, step):
        yield sys.modules["numpy"].ascontiguousarray(flat[start : start + step])


_items = itertools.chain.from_iterable


def _sliced(take: Snapshots, kind: str, column: Any, listed: Callable[[Any], Any]) -> Node:
    slices = (listed(column[start : start + _ROWS]) for start in range(0, len(column), _ROWS))
    return take.lines(kind, (len(column),), _items(slices))


def _table(take: Snapshots, rows: int, parts: list[tuple[str, Node]]) -> Node:
    skipped = timings([label for label, _ in parts])
    return take.node(
        "DataFrame", f"{rows} rows", [part for part in parts if part[0] not in skipped]
    )


def _pandas(take: Snapshots, value: Any) -> Node | None:
    pd = sys.modules["pandas"]
    if isinstance(value, pd.DataFrame):
        parts = [(COLUMNS, take.of(value.columns)), (INDEX, take.of(value.index))]
        parts += [(str(name), _column(take, column)) for name, column in value.items()]
        return _table(take, len(value), parts + _attrs(take, value))
    if isinstance(value, pd.Series):
        parts = [(".name", take.of(value.name)), (INDEX, take.of(value.index))]
        parts += [("", _column(take, value)), *_attrs(take, value)]
        return take.node("Series", f"{len(value)} rows", parts)
    if isinstance(value, pd.Index):
        levels = [value.get_level_values(level) for level in range(value.nlevels)]
        parts = [(f"[{n}]" if n else "", _column(take, level)) for n, level in enumerate(levels)]
        return take.node("Index", parts=[(".names", take.of(list(value.names))), *parts])
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return _column(take, pd.Series(value, copy=False))
    if value is pd.NA or isinstance(value, (pd.Period, pd.Interval)):
        return take.node(type(value).__name__, repr(value))
    if is_a(value, "pandas.io.formats.style", "Styler"):
        html = value.to_html().replace(f"T_{value.uuid}", "T_")
        return take.fields("Styler", {"data": value.data, "to_html()": html})
    if is_a(value, "pandas.core.groupby.groupby", "GroupBy"):
        # Its other attributes are caches, which depend on what has been asked of it.
        names = ("obj", "keys", "level", "as_index", "sort", "dropna", "observed", "_selection")
        return take.fields("GroupBy", {name: getattr(value, name) for name in names})
    return None


def _attrs(take: Snapshots, value: Any) -> list[tuple[str, Node]]:
    return [("(attrs)", take.of(value.attrs))] if value.attrs else []


def _column(take: Snapshots, column: Any) -> Node:
    pd, dtype = sys.modules["pandas"], column.dtype
    if is_a(column, "pandas", "RangeIndex"):
        # A piece at a time, since the index would keep the whole of `to_numpy()`.
        pieces = (column[n : n + _ROWS].to_numpy().tobytes() for n in range(0, len(column), _ROWS))
        return take.bulk("int64", dtype.str, (len(column),), pieces)
    if is_a(dtype, "numpy", "dtype"):
        return _array(take, str(dtype), column.to_numpy())
    if isinstance(dtype, pd.DatetimeTZDtype):
        return _array(take, str(dtype), column.array.tz_convert(None).to_numpy())
    values = _sliced(take, str(dtype), column.array, _listed)
    if not isinstance(dtype, pd.CategoricalDtype):
        return values
    kind = "ordered category" if dtype.ordered else "category"
    return take.node(kind, parts=[("", values), (".categories", take.of(dtype.categories))])


def _listed(array: Any) -> Any:
    return array.astype(object).tolist()


def _polars(take: Snapshots, value: Any) -> Node | None:
    pl = sys.modules["polars"]
    if isinstance(value, pl.DataFrame):
        parts = [(column.name, _polars_column(take, column)) for column in value.iter_columns()]
        return _table(take, value.height, parts)
    if isinstance(value, pl.Series):
        parts = [(".name", take.of(value.name)), ("", _polars_column(take, value))]
        return take.node("Series", f"{len(value)} rows", parts)
    return take.opaque("LazyFrame") if isinstance(value, pl.LazyFrame) else None


def _polars_column(take: Snapshots, column: Any) -> Node:
    pl, kind = sys.modules["polars"], str(column.dtype)
    if column.dtype in (pl.Float64, pl.Float32, pl.Int64, pl.Int32) and not column.null_count():
        return _array(take, kind, column.to_numpy())
    # Python's own times would drop the nanoseconds.
    if column.dtype == pl.Duration:
        return _sliced(take, kind, column, lambda part: part.to_physical().to_list())
    if column.dtype.is_temporal():
        return _sliced(take, kind, column, lambda part: part.cast(pl.String).to_list())
    return _sliced(take, kind, column, lambda part: part.to_list())


def _pyarrow(take: Snapshots, value: Any) -> Node | None:
    if is_a(value, "pyarrow", "Table", "RecordBatch"):
        columns = map(take.of, value.columns)
        return _table(take, len(value), list(zip(value.column_names, columns)))
    if not is_a(value, "pyarrow", "Array", "ChunkedArray"):
        return None
    if str(value.type) in ("double", "float", "int64", "int32") and not value.null_count:
        return _array(take, str(value.type), value.to_numpy())
    return _sliced(take, str(value.type), value, lambda part: part.to_pylist())


def _scipy(take: Snapshots, value: Any) -> Node | None:
    sparse = sys.modules.get("scipy.sparse")
    if not sparse or not sparse.issparse(value):
        return None
    rows = value.tocsr(copy=True)
    rows.sum_duplicates()
    names = ("shape", "data", "indices", "indptr")
    return take.fields(type(value).__name__, {name: getattr(rows, name) for name in names})


def _statsmodels(take: Snapshots, value: Any) -> Node | None:
    kind = type(value).__name__
    if hasattr(value, "as_text"):
        return take.text(kind, [mask(value.as_text())])
    # Models and results fill caches as they are used, so take what defines them.
    for names in (("params", "bse", "model"), ("endog", "exog")):
        if all(hasattr(value, name) for name in names):
            extras = [name for name in ("weights", "offset", "exposure") if hasattr(value, name)]
            return take.fields(kind, {name: getattr(value, name) for name in (*names, *extras)})
    return None


def _plotly(take: Snapshots, value: Any) -> Node | None:
    if not hasattr(value, "to_plotly_json"):
        return None
    return take.mapping("plotly figure", value.to_plotly_json())


def _widget(take: Snapshots, value: Any) -> Node | None:
    if not is_a(value, "ipywidgets", "Widget"):
        return None
    return take.fields(type(value).__name__, {key: getattr(value, key) for key in value.keys})


def _sqlite(take: Snapshots, value: Any) -> Node | None:
    if not is_a(value, "sqlite3", "Connection"):
        return take.node("handle")
    try:
        in_file = value.execute("pragma database_list").fetchone()[2]
    except sys.modules["sqlite3"].ProgrammingError:
        return take.node("handle")
    # What is in a file is compared as a written file.
    return take.node("handle") if in_file else take.lines("database", (), value.iterdump())


def _is_plot(value: object) -> bool:
    return is_a(value, "matplotlib.artist", "Artist") or (
        is_a(value, "matplotlib.container", "Container")
        or is_a(value, "matplotlib.colorbar", "Colorbar")
        or is_a(value, "matplotlib.gridspec", "GridSpecBase", "SubplotSpec")
        or is_a(value, "seaborn.axisgrid", "Grid", "JointGrid")
    )


def _plot(take: Snapshots, value: Any) -> Node | None:
    if is_a(value, "matplotlib.figure", "Figure") and value not in drawn:
        return _pixels(take, value)
    return take.node("handle") if _is_plot(value) else None


def _pixels(take: Snapshots, figure: Any) -> Node:
    from .figures import render

    shape, pixels = render(figure)
    return take.bulk("figure", "pixels", shape, [pixels])


def _image(take: Snapshots, value: Any) -> Node | None:
    if not is_a(value, "PIL.Image", "Image"):
        return None
    if value.mode in ("1", "L", "P", "RGB", "RGBA") and getattr(value, "n_frames", 1) == 1:
        shape = (value.height, value.width)
        return take.bulk(f"{value.mode} image", "pixels", shape, [value.convert("RGBA").tobytes()])
    return None


_READERS: dict[str, Callable[[Snapshots, Any], Node | None]] = {
    "numpy": _numpy,
    "pandas": _pandas,
    "polars": _polars,
    "pyarrow": _pyarrow,
    "scipy": _scipy,
    "statsmodels": _statsmodels,
    "plotly": _plotly,
    "ipywidgets": _widget,
    "sqlite3": _sqlite,
    "matplotlib": _plot,
    "seaborn": _plot,
    "PIL": _image,
}
