"""The Python face, for notebook files that are not open."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

from reasonix_nb.agent.agent import BaseAgent
from reasonix_nb.agent.session import Session
from reasonix_nb.checks import Named, default_approver, ignore
from reasonix_nb.events import Listener
from reasonix_nb.gate import Approver
from reasonix_nb.hosts.file import open_file
from reasonix_nb.settings import load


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
        listener: Listener = ignore,
        **settings: Any,
    ) -> None:
        def stage() -> "nullcontext[tuple[Listener, Approver]]":
            return nullcontext((listener, approver or default_approver()))

        super().__init__(
            Session(
                open_file(Path(notebook), lambda: load(**settings)), stage, settings, resume=resume
            )
        )
