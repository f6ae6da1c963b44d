"""The Python face, for notebook files that are not open."""

import sys
from contextlib import closing, nullcontext
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reasonix_nb.agent.agent import BaseAgent
from reasonix_nb.agent.session import Session
from reasonix_nb.events import Listener
from reasonix_nb.gate import Approver, Gate, Nobody
from reasonix_nb.hosts import ipykernel_quirks as quirks
from reasonix_nb.hosts.file import open_file
from reasonix_nb.notebook.ipynb.file import NotebookFile
from reasonix_nb.settings import load
from reasonix_nb.store.index import ConversationIndex
from reasonix_nb.tools.checks import open_verifier, require_python
from reasonix_nb.ui.terminal import Printer, typed_at

if TYPE_CHECKING:
    from pandas import DataFrame

    from reasonix_nb.analysis.lint import Finding
    from reasonix_nb.verification import Report

Named = str | PathLike[str]


def _ignore(event: object) -> None:
    pass


class Agent(BaseAgent):
    """An agent for one notebook file. Any setting can be given as a keyword.

    It begins a new conversation, or with `resume` goes on with the last one on that file.
    """

    def __init__(
        self,
        notebook: Named,
        *,
        resume: bool = False,
        approver: Approver | None = None,
        listener: Listener = _ignore,
        **settings: Any,
    ) -> None:
        def stage() -> "nullcontext[tuple[Listener, Approver]]":
            return nullcontext((listener, approver or whoever_is_there()))

        super().__init__(Session(open_file(Path(notebook)), stage, settings, resume=resume))


def verify(
    before: Named, after: Named, *, listener: Listener = _ignore, **settings: Any
) -> "Report":
    """Run both notebooks afresh, in the first one's folder, and compare their results."""
    original, edited = _python_notebook(before), _python_notebook(after)
    chosen, gate = load(**settings), Gate("code", whoever_is_there())
    shelf = ConversationIndex(chosen.folder, original.path)
    with closing(open_verifier(original.path.parent, gate, shelf, chosen, listener)) as verifier:
        return verifier.check(original.cells(), edited.cells())


def lint(notebook: Named) -> "DataFrame":
    """A row per finding: cell, line, rule, message."""
    from reasonix_nb.agent import tables

    return tables.findings(findings(notebook))


def findings(notebook: Named) -> "list[Finding]":
    from reasonix_nb.analysis import lint

    return lint.lint(_python_notebook(notebook).cells())


def whoever_is_there() -> Approver:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if kernel := getattr(shell, "kernel", None):
        can_ask = quirks.allows_input(kernel)
    else:
        can_ask = sys.stdin is not None and sys.stdin.isatty()
    return typed_at(Printer(None, sys.stderr)) if can_ask else Nobody()


def _python_notebook(path: Named) -> NotebookFile:
    file = NotebookFile(Path(path).expanduser().resolve())
    require_python(file.language)
    return file
