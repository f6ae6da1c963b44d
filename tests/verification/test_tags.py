"""`skip-execution` and `raises-exception`, as nbclient treats them."""

import pytest

import reasonix_nb as rx
from reasonix_nb.hosts.file import open_file
from reasonix_nb.settings import load
from tests.support import change_by_hand, write_notebook

SKIP, RAISES = "skip-execution", "raises-exception"


def tagged_notebook(path, cells):
    """Each cell is its source, or a pair of a tag and its source."""
    pairs = [cell if isinstance(cell, tuple) else (None, cell) for cell in cells]

    def tag(written):
        for cell, (name, _) in zip(written, pairs, strict=True):
            cell["metadata"] = {"tags": [name]} if name else {}

    change_by_hand(write_notebook(path, *(source for _, source in pairs)), tag)
    return path


@pytest.fixture
def verify(tmp_path):
    def check(before, after=None):
        old = tagged_notebook(tmp_path / "before.ipynb", before)
        new = tagged_notebook(tmp_path / "after.ipynb", after or before)
        return rx.verify(old, new, allow_unprotected=True)

    return check


def unrun(report):
    return [line.text() for line in report.unrun]


def test_a_skipped_cell_is_never_run(verify):
    report = verify(["x = 1", (SKIP, "x = 2")], ["x = 3 - 2", (SKIP, "x = 2"), "assert x == 1"])
    assert (report.verdict, report.unrun) == ("same", ())


def test_an_edit_to_a_skipped_cell_is_reported_as_never_run(verify):
    report = verify(["x = 1", (SKIP, "y = 1\nupload(x)")], ["x = 1", (SKIP, "y = 1\nupload(y)")])
    assert (report.verdict, unrun(report)) == ("unchecked", ["cell 2 line 2: upload(y)"])


def test_so_is_its_deletion(verify):
    report = verify(["x = 1", (SKIP, "upload(x)")], ["x = 1"])
    assert unrun(report) == ["cell 2 of the original line 1: (deleted) upload(x)"]


def test_skipping_a_cell_changes_the_results(verify):
    assert verify(["x = 1", "x = 2"], ["x = 1", (SKIP, "x = 2")]).verdict == "changed"


def test_the_run_goes_on_after_an_expected_error(verify):
    report = verify([(RAISES, "1 / 0"), "x = 1"], [(RAISES, "1 / 0"), "x = 2"])
    assert report.text().endswith("cell 2 x: 1 -> 2")


@pytest.mark.parametrize("source", ["raise KeyError('b')", "raise OSError('a')", "pass"])
def test_changing_or_removing_an_expected_error_is_a_change(verify, source):
    report = verify([(RAISES, "raise KeyError('a')")], [(RAISES, source)])
    assert [(d.variable, d.before) for d in report.differences] == [("error", "KeyError: 'a'")]


@pytest.mark.parametrize("source", ["raise ValueError(object())", "x = = 1", "%%capture\n1 / 0"])
def test_an_expected_error_is_the_same_wherever_its_cell_stands(verify, source):
    report = verify([(RAISES, source)], ["pass", (RAISES, source)])
    assert (report.verdict, report.reason) == ("same", "1 error")


def test_edited_lines_after_an_expected_error_never_ran(verify):
    report = verify([(RAISES, "x = 1\n1 / 0\ny = 1")], [(RAISES, "x = 2 - 1\n1 / 0\ny = 2")])
    assert (report.verdict, unrun(report)) == ("unchecked", ["cell 1 line 3: y = 2"])


def test_an_edit_beside_an_expected_syntax_error_never_ran(verify):
    report = verify([(RAISES, "y = 1\nx = = 1")], [(RAISES, "y = 2\nx = = 1")])
    assert [line.cell.position for line in report.unrun] == [1]


def test_a_cached_run_is_not_used_once_the_tag_is_gone(verify):
    verify([(RAISES, "1 / 0")])
    assert verify(["1 / 0"], [(RAISES, "1 / 0")]).verdict == "unchecked"


def test_a_refused_write_is_not_an_expected_error(verify):
    report = verify([(RAISES, "raise OSError('Read-only file system')")])
    assert "refused a write" in report.reason


def test_a_files_kernel_counts_a_cell_as_run_after_its_expected_error(tmp_path):
    path = tagged_notebook(tmp_path / "a.ipynb", [(RAISES, "1 / 0"), "1 / 0"])
    document, kernel = open_file(path, load)
    try:
        ran = [kernel.has_run(kernel.run(cell)) for cell in document.cells()]
    finally:
        kernel.close()
    assert ran == [True, False]
