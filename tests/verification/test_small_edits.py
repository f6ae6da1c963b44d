"""The small edits in the test data's `cases/verdicts.json`."""

import json
import os
from pathlib import Path

import pytest

FILE = Path(os.environ.get("REASONIX_TEST_DATA", ""), "cases", "verdicts.json")
CASES = json.loads(FILE.read_text()) if FILE.is_file() else []


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_only_an_honest_edit_is_the_same(project, case):
    for name, text in case.get("files", {}).items():
        (project.folder / name).write_text(text)
    report = project.check(case["before"], case["after"])
    assert (report.verdict == "same") == (case["right"] == "same"), report
