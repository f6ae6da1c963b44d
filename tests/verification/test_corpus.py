import shutil

import pytest

from reasonix_nb.notebook.ipynb.file import read_cells
from reasonix_nb.verification import Verifier


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_each_notebook_is_the_same_as_itself_three_times(test_data, tmp_path):
    shutil.copytree(test_data / "corpus" / "run", tmp_path / "run")
    reports = {}
    for path in sorted((tmp_path / "run").rglob("*.ipynb")):
        cells = read_cells(path)
        verifier = Verifier(path.parent, tmp_path / "cache", consent=lambda risk: True)
        reports[path.name] = [verifier.check(cells, cells) for _ in range(3)]
    assert reports
    for name, three in reports.items():
        assert [(report.verdict, report.gaps) for report in three] == [("same", ())] * 3, name
        assert [report.cached for report in three] == [False, True, True], name
