import shutil

import pytest

from reasonix_nb.hosts.ipynb import read_cells
from reasonix_nb.verification import Verifier


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_each_notebook_is_the_same_as_itself_three_times(test_data, tmp_path):
    shutil.copytree(test_data / "corpus" / "run", tmp_path / "run")
    notebooks = sorted((tmp_path / "run").rglob("*.ipynb"))
    assert notebooks
    for path in notebooks:
        cells = read_cells(path)
        verifier = Verifier(path.parent, tmp_path / "cache", consent=lambda risk: True)
        reports = [verifier.check(cells, cells) for _ in range(3)]
        assert [report.verdict for report in reports] == ["same"] * 3, (path.name, reports)
        assert [report.cached for report in reports] == [False, True, True], path.name
        assert not reports[0].uncompared, path.name
