import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Keep every test away from the real user's key, config and journals."""
    for name in list(os.environ):
        if name.startswith(("REASONIX_", "DEEPSEEK_")) and name != "REASONIX_TEST_DATA":
            monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("REASONIX_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def test_data():
    """The folder that holds `corpus/` and `recordings/`. Read it; work on copies."""
    folder = os.environ.get("REASONIX_TEST_DATA")
    if not folder or not Path(folder, "corpus").is_dir():
        pytest.skip("REASONIX_TEST_DATA does not name a folder with corpus/ and recordings/")
    return Path(folder).resolve()
