import os
import shutil
import textwrap

import pytest

from reasonix_nb.notebook.cells import Cell
from reasonix_nb.verification import Verifier
from reasonix_nb.verification.sandbox.bubblewrap import Bubblewrap


class Project:
    """A notebook's folder, two levels down, with a verifier that notes what it asks and says."""

    def __init__(self, root):
        self.root = root
        self.folder = root / "project" / "analysis" / "notebooks"
        self.folder.mkdir(parents=True)
        self.cache = root / "cache"
        self.allowed = {"unprotected"}
        self.risks, self.lines = [], []

    @staticmethod
    def cells(sources):
        sources = [sources] if isinstance(sources, str) else sources
        return [Cell(f"c{n}", "code", textwrap.dedent(s)) for n, s in enumerate(sources, 1)]

    def consent(self, risk):
        self.risks.append(risk)
        return risk.kind in self.allowed

    def verifier(self, **options):
        options = {"consent": self.consent, "progress": self.lines.append} | options
        return Verifier(self.folder, self.cache, **options)

    def check(self, before, after=None, *, files={}, verifier=None, **options):  # noqa: B006
        verifier = verifier or self.verifier(**options)
        return verifier.check(self.cells(before), self.cells(after or before), files=files)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="module")
def check_once(tmp_path_factory):
    """For a report that several tests read."""
    return lambda before, after: Project(tmp_path_factory.mktemp("once")).check(before, after)


@pytest.fixture
def bubblewrap(project):
    project.cache.mkdir()
    sandbox = Bubblewrap.find(project.folder, project.cache, project.cache)
    if not sandbox or not sandbox.covers_folder:
        pytest.skip("needs bubblewrap with overlays")


@pytest.fixture
def copy(tmp_path_factory, monkeypatch):
    """A PATH with the shell tools that the tests use, and no bwrap."""
    tools = tmp_path_factory.mktemp("bin")
    for name in ("sh", "bash", "rm", "cp", "mv", "sed", "cat", "truncate", "sleep"):
        (tools / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", os.fspath(tools))


@pytest.fixture(params=["bubblewrap", "copy"])
def sandbox(request):
    request.getfixturevalue(request.param)
    return request.param
