import os
import shutil
import signal
from pathlib import Path

import pytest


def pytest_sessionstart():
    # A shell starts its background jobs deaf to SIGINT, and the tests of Stop need to hear it.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Keep every test away from the real user's key, config and journals."""
    for name in list(os.environ):
        if name.startswith(("REASONIX_", "DEEPSEEK_")) and name != "REASONIX_TEST_DATA":
            monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("REASONIX_HOME", str(folder))
    monkeypatch.setenv("REASONIX_SKILL_PATHS", ".agents/skills")
    return folder


@pytest.fixture(scope="session")
def test_data():
    """The folder that holds `corpus/` and `recordings/`. Read it; work on copies."""
    folder = os.environ.get("REASONIX_TEST_DATA")
    if not folder or not Path(folder, "corpus").is_dir():
        pytest.skip("REASONIX_TEST_DATA does not name a folder with corpus/ and recordings/")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def chromium():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    return found


@pytest.fixture
def server(home, monkeypatch):
    """The practice server, checking each request with DeepSeek's validator. Agents find it."""
    from reasonix_nb.lab import PracticeServer

    with PracticeServer(validate=True) as practice:
        monkeypatch.setenv("REASONIX_BASE_URL", practice.url)
        yield practice
        assert not practice.rejected, practice.rejected[0].error


@pytest.fixture
def agent_on(server, tmp_path):
    """Makes an agent on a new notebook with the given cells, or on an existing file."""
    import reasonix_nb as rx
    from tests.support import write_notebook

    agents = []

    def make(*sources, path=None, **settings):
        path = path or write_notebook(tmp_path / f"notebook{len(agents)}.ipynb", *sources)
        agents.append(rx.Agent(path, **settings))
        agents[-1].path = path
        return agents[-1]

    yield make
    for agent in agents:
        agent.close()


@pytest.fixture
def uninstall_encoder(monkeypatch):
    """Call it to go on as if the `tokens` extra were missing."""
    from reasonix_nb.cache_model import encoder, template

    def forget():
        for cached in (template.effort_line, template.json_format, template._around_tools):
            cached.cache_clear()

    yield lambda: (monkeypatch.setattr(encoder, "find_spec", lambda name: None), forget())
    forget()
