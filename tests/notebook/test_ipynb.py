import json
import os
import shutil
import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from reasonix_nb.errors import Conflict, ReasonixError
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.ipynb.file import NotebookFile, read_cells
from reasonix_nb.notebook.snapshot import MAX_BYTES

STREAM = {"name": "stdout", "output_type": "stream", "text": "1\n2\n"}


def notebook(minor=5):
    cells = [
        {
            "attachments": {"a.png": {"image/png": "AAAA"}},
            "cell_type": "markdown",
            "id": "title",
            "metadata": {"tags": ["keep"]},
            "source": ["# Café 😀\n", "![](attachment:a.png)"],
        },
        {
            "cell_type": "code",
            "execution_count": 3,
            "id": "load",
            "metadata": {"collapsed": False},
            "outputs": [STREAM | {"text": ["1\n", "2\n"]}],
            "source": ["a = 'é'\n", "b = 2\n", "c = 3"],
        },
    ]
    if minor < 5:
        cells = [{key: cell[key] for key in cell if key != "id"} for cell in cells]
    return {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": minor}


def jupyter(document):
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


SAVERS = {
    "jupyter": jupyter,
    "windows": lambda document: "\ufeff" + jupyter(document).replace("\n", "\r\n"),
    "tabs": lambda document: json.dumps(document, indent="\t", ensure_ascii=False),
    "escaped": lambda document: json.dumps(document, indent=4),
    "one line": lambda document: json.dumps(document),
    "compact": lambda document: json.dumps(document, separators=(",", ":"), ensure_ascii=False),
}


def save(folder, content):
    path = folder / "n.ipynb"
    content = jupyter(content) if isinstance(content, dict) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def test_cells_are_read_with_their_text_joined(tmp_path):
    title, load = read_cells(save(tmp_path, notebook()))
    assert title.source == "# Café 😀\n![](attachment:a.png)"
    assert load == Cell(
        "load", "code", "a = 'é'\nb = 2\nc = 3", (STREAM,), 3, {"metadata": {"collapsed": False}}
    )


@pytest.mark.parametrize("saver", SAVERS.values(), ids=SAVERS)
def test_an_edit_is_formatted_as_the_program_that_saved_the_file_would(tmp_path, saver):
    file = NotebookFile(save(tmp_path, saver(notebook())))
    title, load = file.cells()
    edited = Cell("load", "code", "a = 'é'\nb = 'ü'\nc = 3", (STREAM | {"text": "3\n"},), 4)
    stored = file.write([edited, Cell("0a1b2c3d", "code", "x\ny"), title])
    expected = notebook()
    first, second = expected["cells"]
    second["source"][1] = "b = 'ü'\n"
    second |= {"execution_count": 4, "outputs": [STREAM | {"text": ["3\n"]}]}
    new = second | {"execution_count": None, "id": "0a1b2c3d", "metadata": {}, "outputs": []}
    expected["cells"] = [second, new | {"source": ["x\n", "y"]}, first]
    assert file.path.read_bytes() == saver(expected).encode()
    assert stored == file.cells() == read_cells(file.path)
    assert stored[0].extra == load.extra


@pytest.mark.parametrize("saver", SAVERS.values(), ids=SAVERS)
@pytest.mark.parametrize("minor", [2, 5])
def test_putting_deleted_cells_back_restores_the_bytes(tmp_path, saver, minor):
    path = save(tmp_path, saver(notebook(minor)))
    original, file = path.read_bytes(), NotebookFile(path)
    cells = file.cells()
    file.write(cells[1:])
    assert file.write(cells) == cells
    assert path.read_bytes() == original


def test_an_emptied_notebook_can_be_filled_again(tmp_path):
    file = NotebookFile(save(tmp_path, notebook()))
    cells = file.cells()
    file.write([])
    assert file.path.read_text() == jupyter(notebook() | {"cells": []})
    NotebookFile(file.path).write(cells)
    assert file.path.read_text() == jupyter(notebook())


@pytest.mark.parametrize(
    "source", [r'"a \u003c b\/c\nold"', r'["a \u003c b\/c\n","old"]', r'["a < b\/c\nold"]']
)
def test_untouched_lines_keep_their_escapes(tmp_path, source):
    text = '{"nbformat":4,"cells":[{"source":' + source + ',"cell_type":"raw"}]}'
    file = NotebookFile(save(tmp_path, text))
    file.write([replace(file.cells()[0], source="a < b/c\nnew")])
    assert file.path.read_text() == text.replace("old", "new")


def test_old_formats_get_no_ids_and_shared_ids_are_not_trusted(tmp_path):
    file = NotebookFile(save(tmp_path, notebook(4)))
    stored = file.write([*file.cells(), Cell("0a1b2c3d", "code", "x")])
    assert [cell.id[0] for cell in stored] == ["~"] * 3
    assert '"id"' not in file.path.read_text()
    twins = read_cells(save(tmp_path, jupyter(notebook()).replace('"title"', '"load"')))
    assert len({cell.id for cell in twins if cell.id.startswith("~")}) == 2


def test_changing_a_cells_kind_keeps_the_notebook_valid(tmp_path):
    import nbformat

    file = NotebookFile(save(tmp_path, notebook()))
    title, load = file.cells()
    file.write([replace(title, kind="code"), replace(load, kind="markdown")])
    nbformat.validate(json.loads(file.path.read_text()))
    assert [cell.kind for cell in read_cells(file.path)] == ["code", "markdown"]


def test_nan_json_outputs_and_lone_surrogates_survive(tmp_path):
    document = notebook()
    data = {"application/json": ["a", "b"], "x/y+json": {"v": float("nan")}}
    document["cells"][1]["outputs"] = [{"output_type": "display_data", "data": data}]
    file = NotebookFile(save(tmp_path, document))
    title, load = file.cells()
    assert load.outputs[0]["data"]["application/json"] == ["a", "b"]
    file.write([title, replace(load, source="'\ud83d'")])
    assert read_cells(file.path)[1].source == "'\ud83d'"
    assert "NaN" in file.path.read_text()


def test_a_save_by_someone_else_is_seen_and_never_overwritten(tmp_path):
    file = NotebookFile(save(tmp_path, notebook()))
    cells, status = file.cells(), file.path.stat()
    theirs = jupyter(notebook()).replace("b = 2", "b = 7")
    save(tmp_path, theirs)
    os.utime(file.path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(Conflict):
        file.write(cells[:1])
    assert file.path.read_text() == theirs
    assert "b = 7" in file.cells()[1].source


def test_a_read_only_file_is_refused_but_can_be_copied(tmp_path):
    file = NotebookFile(save(tmp_path, notebook()))
    file.path.chmod(0o444)
    with pytest.raises(ReasonixError, match=r"n\.ipynb is read-only"):
        file.write([])
    file.write(file.cells()[1:], to=tmp_path / "copy.ipynb")
    assert len(read_cells(tmp_path / "copy.ipynb")) == 1
    assert len(file.cells()) == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("print(1)", "not valid JSON"),
        (jupyter(notebook())[:200], "cut off"),
        (jupyter(notebook()) + "{}", "Extra data"),
        ('{\n "cells": [\n<<<<<<< HEAD\n', "merge conflict markers, from line 3"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("\n<!DOCTYPE html>", "web page"),
        (jupyter(notebook()).encode("utf-16"), "UTF-8"),
        (jupyter(notebook()).encode("cp1252", "ignore"), "UTF-8"),
        ('{"a": 1}', "not a notebook"),
        ("[1]", "not a notebook"),
        ('{"cells": {"a": {"cell_type": "raw"}}}', "not a notebook"),
        ('{"cells": [], "nbformat": 5}', "`nbformat` is 5"),
        ('{"cells": [7]}', "cell 1 has no `cell_type`"),
        ('{"cells": [{"cell_type": "code", "source": [1]}]}', "not text"),
        ('{"worksheets": 1, "nbformat": 3}', "damaged"),
        ('{"cells": [' + "[" * 200_000, "nested"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_file_that_is_not_a_notebook_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(ReasonixError, match=cause):
        read_cells(save(tmp_path, content))


def test_missing_and_oversized_files_and_folders_are_refused(tmp_path):
    with pytest.raises(ReasonixError, match="no notebook at"):
        read_cells(tmp_path / "absent.ipynb")
    with pytest.raises(ReasonixError, match="not a file"):
        read_cells(tmp_path)
    os.truncate(path := save(tmp_path, ""), MAX_BYTES + 1)
    with pytest.raises(ReasonixError, match="limit of 256 MB"):
        read_cells(path)


def test_the_kernel_is_named(tmp_path):
    assert NotebookFile(save(tmp_path, notebook())).language == "python"
    metadata = {"kernelspec": {"name": "ir", "language": "R"}}
    file = NotebookFile(save(tmp_path, notebook() | {"metadata": metadata}))
    assert (file.language, file.kernel_name) == ("r", "ir")


def test_format_3_opens_and_an_edit_names_the_conversion(tmp_path):
    cells = [
        {"cell_type": "heading", "level": 2, "metadata": {}, "source": ["Title"]},
        {"cell_type": "code", "input": ["x"], "language": "python", "outputs": []},
    ]
    old = {"metadata": {}, "nbformat": 3, "nbformat_minor": 0, "worksheets": [{"cells": cells}]}
    file = NotebookFile(save(tmp_path, old))
    assert [cell.source for cell in file.cells()] == ["## Title", "x"]
    with pytest.raises(ReasonixError, match="jupyter nbconvert --to notebook"):
        file.write([])
    assert file.path.read_text() == jupyter(old)


def test_a_current_notebook_opens_without_nbformat(tmp_path):
    script = (
        "import sys, pathlib; from reasonix_nb.notebook.ipynb.file import read_cells;"
        "read_cells(pathlib.Path(sys.argv[1])); sys.exit('nbformat' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, save(tmp_path, notebook())], check=True)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.sampled_from(sorted(SAVERS)),
    st.lists(st.lists(st.tuples(st.sampled_from(["title", "load", "x"]), st.text())), max_size=3),
)
def test_what_is_written_is_what_is_read(tmp_path_factory, saver, versions):
    file = NotebookFile(save(tmp_path_factory.mktemp("n"), SAVERS[saver](notebook())))
    for version in versions:
        stored = file.write([Cell(cell_id, "code", source) for cell_id, source in version])
        assert [cell.source for cell in stored] == [source for _, source in version]
        assert stored == read_cells(file.path)


def test_every_corpus_notebook_opens_and_takes_a_one_line_edit(test_data, tmp_path):
    for original in sorted(test_data.glob("corpus/**/*.ipynb")):
        file = NotebookFile(shutil.copyfile(original, tmp_path / original.name))
        cells = file.cells()
        assert len({cell.id for cell in cells}) == len(cells) > 0
        if original.name.startswith("v3"):
            continue
        edited = [replace(cells[0], source="# Edited\n" + cells[0].source), *cells[1:]]
        file.write(edited)
        assert [c.source for c in read_cells(file.path)] == [c.source for c in edited]
        before, after = (path.read_bytes().split(b"\n") for path in (original, file.path))
        assert (Counter(after) - Counter(before)).total() == 1, original.name
        assert file.path.stat().st_size - original.stat().st_size < 30, original.name
        file.write(cells)
        assert read_cells(file.path) == cells
