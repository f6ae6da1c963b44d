"""The model-written reply that mends the corpus's `earthquakes_append` notebook."""

from reasonix_nb.lab import call

FAILING = 21
MENDED = call(
    "edit",
    patch="@@ write c22\npd.concat([tsunami, no_tsunami]).shape",
    then="run c22-",
    answer="pandas 2 removed `DataFrame.append`, so the cell now uses `pd.concat`.",
)
