"""Keeps Restart and Run All from billing or repeating what a cell has already done."""

from collections import Counter
from functools import cache

from reasonix_nb.agent.agent import BaseAgent
from reasonix_nb.agent.turn import Turn
from reasonix_nb.commands.parser import Request
from reasonix_nb.hosts import ipykernel_quirks as quirks
from reasonix_nb.jupyter.registry import AgentRegistry
from reasonix_nb.notebook.handles import digest


class Replay:
    def __init__(
        self, seat: AgentRegistry, agent: BaseAgent, request: Request, error: str = ""
    ) -> None:
        self._session = agent.session
        self._again = "--again" in request.flags
        flags = sorted(request.flags - {"--again", "--to"})
        text = repr((request.command, request.arguments, request.mode, flags, request.prompt))
        places = _places(seat, text)
        self._sought = [f"{place} {text} {error}" for place in places]
        # Once `fix` has worked there is no error, and the cell should still show what it did.
        self._kept = {*self._sought, *(f"{place} {text} " for place in places)}

    def earlier(self) -> Turn | bool:
        """The recorded turn; True for a command that has acted; False if the cell is to act."""
        # First, since finding it also clears what another notebook of this name left behind.
        conversation = self._session.conversation
        answers = (self._session.shelf.answer(key) for key in self._sought if not self._again)
        if not (answer := next(filter(None, answers), None)):
            return False
        name, number = answer
        if not number:
            return True
        if name != conversation.id:
            conversation, unused = self._session.shelf.open(name), not conversation.opened
            if unused and conversation.opened and not self._session.host.document.path:
                self._session.switch_to(conversation)
        return number in conversation.closed and Turn.recorded(conversation, number)

    def keep(self, turn: Turn | None) -> None:
        for key in self._kept:
            self._session.shelf.keep_answer(
                key, self._session.conversation, turn.number if turn else 0
            )


def _places(seat: AgentRegistry, text: str) -> list[str]:
    """Names for where the request stands, that will be the same after a restart."""
    front_end, seen = seat.front_end, _occurrences(seat)
    if front_end.kind == "terminal":
        return []
    execution = quirks.request(seat.shell.kernel)["header"]["msg_id"]
    seen.update([(execution, text), ("", text)])
    # Both, because some versions of JupyterLab give a notebook ids when they save it.
    places = [
        f"{name} {seen[execution, text]}" for name in (front_end.cell_id, front_end.twin) if name
    ]
    # VS Code numbers its cells afresh each time the notebook is opened.
    if not places or front_end.kind == "vscode":
        # With no path either, the code that ran before is all that tells notebooks apart.
        history = "" if front_end.path else "".join(seat.shell.history_manager.input_hist_raw)
        places.append(f"{digest(history)} occurrence {seen['', text]}")
    return places


@cache
def _occurrences(seat: AgentRegistry) -> Counter[tuple[str, str]]:
    return Counter()
