import os
import sys

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.jupyter import Jupyter, Notebook


# Playwright keeps an event loop running, which the tests after these must not inherit.
@pytest.fixture(scope="module")
def browser(chromium):
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture(scope="session")
def jupyter(chromium, tmp_path_factory):
    """REASONIX_TEST_PYTHON names another environment's Python, to try other versions."""
    python = os.environ.get("REASONIX_TEST_PYTHON", sys.executable)
    with Jupyter(python, tmp_path_factory.mktemp("jupyter")) as running:
        yield running


@pytest.fixture
def lab(browser, jupyter, server, request):
    """Opens notebooks whose kernels talk to this test's practice server, in Lab or Notebook 7."""
    context = browser.new_context(viewport={"width": 1100, "height": 1400})
    context.set_default_timeout(60_000)
    folder = jupyter.prepare(request.node.name, server.url)

    def open_notebook(path, app=None):
        app = app or os.environ.get("REASONIX_TEST_APP", "lab")
        return Notebook(context.new_page(), jupyter, path, app)

    open_notebook.folder, open_notebook.context = folder, context
    yield open_notebook
    context.close()
    jupyter.shut_kernels_down()
