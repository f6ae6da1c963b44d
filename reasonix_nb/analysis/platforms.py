"""The variables that hosted notebooks and Spark kernels define before the first cell."""

import re
from collections.abc import Container, Sequence

from reasonix_nb.notebook.cells import Cell

_DISTINCTIVE = frozenset(
    {"spark", "sqlContext", "dbutils", "displayHTML", "getArgument", "_sqldf"}
    | {"mssparkutils", "notebookutils", "snakemake", "__vsc_ipynb_file__", "__session__"}
)
_DATABRICKS = frozenset(
    {"spark", "sc", "sqlContext", "dbutils", "displayHTML", "getArgument", "_sqldf"}
    | {"sql", "table", "udf"}
)
_DATABRICKS_METADATA = "application/vnd.databricks.v1+cell"
_USES_SPARK = re.compile(
    r"\b(?:pyspark|spark\.|sqlContext|dbutils|sc\.(?:parallelize|textFile|version|broadcast))"
)


def provided_names(cells: Sequence[Cell], defined: Container[str] = ()) -> set[str]:
    """Unless the cells were saved by Databricks, a name in `defined` is the notebook's own."""
    names = set(_DISTINCTIVE)
    if any(_USES_SPARK.search(cell.code) for cell in cells):
        names.add("sc")
    names = {name for name in names if name not in defined}
    return names | _DATABRICKS if any(map(_is_from_databricks, cells)) else names


def _is_from_databricks(cell: Cell) -> bool:
    metadata = cell.extra.get("metadata")
    return isinstance(metadata, dict) and _DATABRICKS_METADATA in metadata
