"""The object behind the magics, the panel, the command line and the Python API."""

import copy
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, get_args

from reasonix_nb import checks
from reasonix_nb.agent import checklist, compaction, harvest, switching
from reasonix_nb.agent.notes import last_failed
from reasonix_nb.agent.prompts import PROMPTS, prefix
from reasonix_nb.agent.result import Turn, last_verdict, with_current_plans
from reasonix_nb.agent.session import Presenter, Session
from reasonix_nb.agent.turn import Task, TurnRunner
from reasonix_nb.editing.claims import Claims
from reasonix_nb.editing.history import History, State
from reasonix_nb.editing.undo import Direction, newest_reversal, reversals
from reasonix_nb.errors import NothingToDo, ReasonixError
from reasonix_nb.events import Diff, Edited, Event, Harvested, Listener, Steps, Verified
from reasonix_nb.gate import Approver
from reasonix_nb.hosts.protocols import Host
from reasonix_nb.llm.messages import Json
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.settings import PRESETS, PRO, Mode, Settings, load
from reasonix_nb.store.conversation import Conversation
from reasonix_nb.store.records import Listed, Requested
from reasonix_nb.tools import review
from reasonix_nb.tools.capabilities.registry import Registry
from reasonix_nb.tools.run import run_cells

if TYPE_CHECKING:
    from pandas import DataFrame

    from reasonix_nb.analysis.lint import Finding
    from reasonix_nb.verification import Report

T = TypeVar("T")

MODES = (*get_args(Mode), "run")
_MOST_FINDINGS = 40
_FINISHED = ("answered", "refused", "unapproved")
_NO_PLAN = "There is no draft, and there is no plan: the last answer holds no numbered steps."


class Agent:
    """An agent for one notebook file. Any setting can be given as a keyword.

    It begins a new conversation, or with `resume` goes on with the last one on that file.
    """

    pro_next = False

    def __init__(
        self,
        notebook: checks.Named,
        *,
        resume: bool = False,
        approver: Approver | None = None,
        listener: Listener = checks.ignore,
        **settings: Any,
    ) -> None:
        from reasonix_nb.hosts.file import open_file

        def presenter() -> "nullcontext[tuple[Listener, Approver]]":
            return nullcontext((listener, approver or checks.default_approver()))

        host = open_file(Path(notebook), lambda: load(**settings))
        self._session = Session(host, presenter, settings, resume=resume)

    @classmethod
    def attached(
        cls, host: Host, presenter: Presenter, keywords: dict[str, Any], *, resume: bool
    ) -> Self:
        """An agent for a notebook that this kernel serves."""
        agent = cls.__new__(cls)
        agent._session = Session(host, presenter, keywords, resume=resume)
        return agent

    # Turns

    def ask(
        self,
        prompt: str,
        *,
        mode: str | None = None,
        verify: bool = False,
        pro: bool = False,
        harvest: bool = False,
    ) -> Turn:
        """Run one turn. `mode`, `pro` and `harvest` hold for this turn alone."""
        if not prompt.strip():
            raise ReasonixError("The prompt is empty.")
        if mode and mode not in MODES:
            raise ReasonixError(f"There is no mode `{mode}`. Choose {', '.join(MODES)}.")
        chosen = self.settings.mode if not mode or mode == "run" else mode
        return self._run(Task(prompt, chosen, is_apart=mode == "run"), verify, pro, harvest)

    def fix(self, *, verify: bool = False, pro: bool = False, harvest: bool = False) -> Turn:
        """Fix the last error, and run the fixed cell again."""
        if not (failed := self.last_failed()):
            raise NothingToDo("No cell has failed, so there is nothing to fix.")
        task = Task(PROMPTS["fix"].format(cell=failed.id), self._editing_mode(), rerun=failed.id)
        return self._run(task, verify, pro, harvest)

    def refactor(self, *, pro: bool = False, harvest: bool = False) -> Turn:
        """Clean up the whole notebook, briefed with lint's safe findings. Always verified."""
        from reasonix_nb.analysis.brief import refactor_brief

        workspace = self._session.read().workspace
        checks.require_python(workspace.document.language)
        found = [f"\n- {line}" for line in refactor_brief(workspace.cells())]
        brief = " Lint found:" + "".join(found[:_MOST_FINDINGS]) if found else ""
        task = Task(PROMPTS["refactor"].format(findings=brief), self._editing_mode())
        return self._run(task, True, pro, harvest)

    # The draft and its checkpoints

    def diff(self) -> tuple[Diff, ...]:
        """The draft: what `apply` would change."""
        draft = self._session.read()
        return draft.workspace.diffs(draft.changes())

    def conflicts(self) -> tuple[str, ...]:
        """The drafted cells and files that have changed since, which `diff` leaves out."""
        draft = self._session.read()
        cells = draft.workspace.cells() if draft else []
        return draft.workspace.labels(draft.conflicts(cells), cells)

    def verdict(self) -> Verified | None:
        """The draft's verdict, if it has one. It is `lapsed` once what was checked has changed."""
        return self.masked(self._session.read().verdict())

    def apply(
        self,
        to: str | Path | None = None,
        *,
        only: Collection[str] | None = None,
        verify: bool = False,
        pro: bool = False,
        harvest: bool = False,
    ) -> Turn | None:
        """Apply the draft or, with none, carry out the plan.

        `to` writes a copy instead, and `only` names the keys of the diffs to apply.
        """
        if to is None and only is None and self.planned_in() and not self.diff():
            return self._run(self._plan_task(), verify, pro, harvest)
        with self._session.action() as context:
            draft = context.draft
            if not draft:
                has_no_plan = self._answered_in_plan_mode() and not self.planned_in()
                raise NothingToDo(_NO_PLAN if has_no_plan else "There is no draft.")
            if verify and only is None:
                draft.verify()
            if verify and (only is not None or not draft.is_proved()):
                raise ReasonixError("Not applied, as it was not shown to keep every result.")
            if to is not None:
                draft.write_copy(Path(to).expanduser(), only)
            else:
                draft.apply(only)
                review.show_stale(draft)
        return None

    def apply_again(self, turn: int) -> None:
        """Apply those edits of a past turn that the notebook no longer holds."""
        with self._session.action() as context:
            if not context.draft.offer_again(turn, alone=True):
                raise NothingToDo("Nothing was applied: a draft is waiting, or the cells changed.")
            context.draft.apply()
            review.show_stale(context.draft)

    def reject(self) -> None:
        with self._session.action() as context:
            context.draft.reject()

    def verify(self) -> "Report":
        """Check the draft, or with none the last applied turn."""
        with self._session.action() as context:
            return context.draft.verify()

    def undo(self, *, earlier: bool = False, all_conversations: bool = False) -> bool:
        """Take back the last turn's edits and outputs. False if that would change nothing.

        `earlier` passes over such turns.
        """
        return self._reverse("undo", earlier, all_conversations)

    def redo(self, *, earlier: bool = False, all_conversations: bool = False) -> bool:
        """Restore what the last undo took back, on the same terms."""
        return self._reverse("redo", earlier, all_conversations)

    def refresh(self) -> None:
        """Run the cells that an apply or an undo left out of date in the kernel."""
        with self._session.action("auto") as context:
            if not (stale := context.workspace.stale()):
                raise NothingToDo("No cell is waiting to be run again.")
            if context.draft.changes():
                raise ReasonixError("Apply or reject the draft first.")
            run_cells(context, stale.handles)

    def checkpoints(self) -> "DataFrame":
        """A row per turn that edited or ran cells, and how much of it the notebook holds."""
        from reasonix_nb.agent import tables

        return tables.checkpoints(self._session.read().workspace)

    def checkpoint_states(self, most: int) -> dict[int, State]:
        """The newest of `checkpoints()`, by turn, without pandas."""
        if not self.conversation.checkpoints:
            return {}
        history = History(workspace := self._session.read().workspace, workspace.cells())
        return {turn: history.state(turn) for turn in sorted(history.checkpoints)[-most:]}

    # Past turns

    def turn(self, number: int | None = None) -> Turn:
        """A finished turn, numbered as in `stats()`; by default the last."""
        return self.turns([self._finished(number)])[0]

    def turns(self, numbers: Iterable[int], of: Conversation | None = None) -> list[Turn]:
        """Finished turns. What they say is applied, same or stale is true of the notebook now."""
        conversation = of or self.conversation
        claims, turns = Claims(self._session.read(conversation)), []
        for closed in (conversation.closed[number] for number in numbers):
            events = conversation.masked(claims.restated(closed.events, closed.number))
            events = with_current_plans(events, conversation, closed.number)
            verdict = last.verdict if closed.verdict and (last := last_verdict(events)) else None
            turns.append(
                Turn(closed.number, closed.status, closed.text, verdict, events, conversation)
            )
        return turns

    def restate(self, events: Sequence[Event], turn: int) -> tuple[Event, ...]:
        """Events that are still on screen, brought up to date as those of `turns` are."""
        events, conversation = (
            Claims(self._session.read()).restated(events, turn),
            self.conversation,
        )
        return with_current_plans(conversation.masked(events), conversation, turn)

    def recall(self, keys: Iterable[str]) -> Turn | bool:
        """The finished turn that `remember` filed under one of `keys`, or True for a command.

        Edits of that turn which the notebook has lost become the draft again.
        """
        current, index = self.conversation, self._session.index
        if not (found := next(filter(None, map(index.answer, keys)), None)):
            return False
        name, number = found
        if not number:
            return True
        conversation = current if name == current.id else index.open(name)
        if number not in conversation.closed or conversation.closed[number].status not in _FINISHED:
            return False
        if not current.opened and not self.notebook:
            self._session.switch_to(conversation)
        (turn,) = self.turns([number], conversation)
        is_lost = any(isinstance(e, Edited) and e.outcome == "missing" for e in turn.events)
        if is_lost and conversation is self.conversation:
            with self._session.action() as context:
                context.draft.offer_again(number)
            return self.turn(number)
        return turn

    def remember(self, keys: Iterable[str], turn: Turn | None) -> None:
        """File a turn, or with None the fact that a command has acted, for `recall`."""
        conversation, index = self.conversation, self._session.index
        for key in keys:
            index.keep_answer(key, conversation, turn.number if turn else 0)

    # Plans

    def harvest(self, turn: int | None = None, *, again: bool = False) -> Turn:
        """Give a past turn its `plan`. One that has a plan keeps it, free, unless `again`."""
        past = self.turn(turn)
        with self._session.action() as context:
            if past.number in past.conversation.plans and not again:
                context.emit(Harvested(past.number, past.conversation.plans[past.number]))
            else:
                harvest.harvest(self._session.model(context, past.number), past.reasoning)
        return self.turn(past.number)

    def choose(self, item: int, choice: str, answer: str = "", *, turn: int | None = None) -> None:
        """Mark a row of `plan.to_frame()`, or clear it with "". The next prompt tells the model."""
        self._session.require_idle()
        number = self._finished(turn)
        with (conversation := self.conversation).locked():
            harvest.choose(conversation, number, item, choice, answer)

    def planned_in(self) -> int:
        """The plan-mode turn whose plan is waiting to be carried out, or 0."""
        turn = self._answered_in_plan_mode()
        return turn if turn in self.conversation.checklists else 0

    def checklist(self) -> Steps:
        """The steps that `apply` would carry out, each with whether it is done."""
        return self.conversation.checklists.get(self.planned_in(), ())

    def set_checklist(self, steps: Iterable[str | tuple[str, bool]]) -> None:
        self._session.require_idle()
        if isinstance(steps, str):
            raise ReasonixError("Give the steps as a list.")
        pairs = ((step, False) if isinstance(step, str) else step for step in steps)
        kept = tuple((text.strip(), bool(done)) for text, done in pairs if text.strip())
        if not (turn := self._answered_in_plan_mode()):
            raise ReasonixError("No plan is waiting. Ask for one with `%%reasonix plan`.")
        with (conversation := self.conversation).locked():
            conversation.record(Listed(turn, kept))

    # Tables. pandas is imported when the first is asked for.

    def usage(self) -> "DataFrame":
        """A row per request."""
        from reasonix_nb.agent import tables

        return tables.usage(self.conversation, self.settings.currency)

    def stats(self) -> "DataFrame":
        """A row per turn."""
        from reasonix_nb.agent import tables

        return tables.stats(self.conversation, self.settings.currency)

    def prefix(self, request: int = -1) -> "DataFrame":
        """A row per segment of a request, which is numbered as in `usage()`."""
        from reasonix_nb.agent import tables

        conversation = self.conversation
        return tables.prefix(
            conversation, self._request(request) if conversation.requests else None
        )

    def request(self, number: int = -1) -> Json:
        """A request's body, exactly as it was sent."""
        return copy.deepcopy(self.conversation.body(self._request(number)))

    def requests(self) -> list[Json]:
        """Every request's body. They share their messages, so copy one before changing it."""
        conversation = self.conversation
        return copy.deepcopy([conversation.body(request) for request in conversation.requests])

    def lint(self) -> "DataFrame":
        return checks.findings_table(self._findings())

    def last_failed(self) -> Cell | None:
        return last_failed(self._session.read().workspace.cells())

    # Conversations

    @property
    def conversation(self) -> Conversation:
        """The current one, for reading."""
        return self._session.conversation

    def conversations(self) -> "DataFrame":
        from reasonix_nb.agent import tables

        current, index = self.conversation.id, self._session.index
        return tables.conversations(map(index.open, index.names()), self.settings.currency, current)

    def new(self) -> None:
        self._session.switch_to(self._session.index.new())

    def resume(self, conversation: str) -> None:
        self._session.switch_to(self._session.index.find(conversation))

    def compact(self) -> bool:
        """Replace the conversation so far by a summary of it."""
        with self._session.action() as context:
            conversation, chat = context.workspace.conversation, context.settings.mode == "chat"
            name = "chat" if chat else "main"
            if name not in conversation.threads or not conversation.threads[name].accepted:
                raise NothingToDo("There is nothing to compact yet.")
            thread = conversation.thread(name, prefix(context.settings, chat=chat))
            return compaction.compact(self._session.model(context, len(conversation.turns)), thread)

    # Settings and surroundings

    @property
    def settings(self) -> Settings:
        return self._session.settings

    def set(self, **settings: Any) -> str:
        """Change settings for this agent's lifetime. Returns what a switch will cost, if any."""
        changed = load(**self._session.keywords | settings)
        if changed.home != self.settings.home:
            raise ReasonixError("`home` cannot change once in use. Set REASONIX_HOME and restart.")
        notice = switching.cold_start(changed, self.conversation.threads.get("main"))
        self._session.keywords.update(settings)
        return notice

    def pro(self) -> str:
        """Serve the next turn, and only that one, with Pro. Returns what the switch will cost."""
        self.pro_next = True
        thread = self.conversation.threads.get("main")
        return switching.cold_start(self.settings.changed(model=PRO), thread)

    def preset(self, name: str) -> str:
        if name not in PRESETS:
            raise ReasonixError(f"There is no preset `{name}`. Choose {', '.join(PRESETS)}.")
        return self.set(**PRESETS[name])

    @property
    def notebook(self) -> Path | None:
        """None where the front end does not say which file it shows."""
        return self._session.host.document.path

    @property
    def capabilities(self) -> Registry:
        """The jobs and MCP connections that it keeps between turns."""
        return self._session.registry

    @property
    def is_busy(self) -> bool:
        return self._session.is_busy

    def require_idle(self) -> None:
        self._session.require_idle()

    def confirm(self, question: str, *details: str) -> bool:
        """Ask whoever approves this agent's actions."""
        with self._session.action() as context:
            return context.gate.confirm(question, *details)

    def masked(self, value: T) -> T:
        """A text, an event or a tuple of them, with its secrets replaced by placeholders."""
        return self._session.masked(value)

    def watched(self, listener: Listener) -> AbstractContextManager[None]:
        """Send every event to `listener` while the block runs."""
        return self._session.watched(listener)

    def close(self) -> None:
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, task: Task, verify: bool, pro: bool, harvest: bool) -> Turn:
        session, settings = self._session, self.settings
        if pro or self.pro_next:
            settings = settings.changed(model=PRO)
        if harvest:
            settings = settings.changed(harvest=True)
        session.client(settings)  # Fails for want of a key before anything is stored.
        with session.action(task.mode, settings, is_turn=True, verify=verify) as context:
            runner = TurnRunner(session, context, task)
            self.pro_next = False
            turn = runner.run()
        return replace(turn, events=turn.conversation.masked(turn.events))

    def _reverse(self, direction: Direction, earlier: bool, all_conversations: bool) -> bool:
        session, current = self._session, self.conversation
        names = session.index.names() if all_conversations else []
        others = (session.index.open(name) for name in names if name != current.id)
        usable = [current, *(each for each in others if not each.problem)]
        found = newest_reversal(usable, session.read, direction, earlier=earlier)
        with session.action(conversation=found.conversation if found else current) as context:
            # Worked out again under the lock.
            again = (
                r for r in reversals(context.draft, direction) if found and r.turn == found.turn
            )
            if not (reversal := next(again, None)):
                state = "applied" if direction == "undo" else "undone"
                raise NothingToDo(f"There is no {state} turn to {direction}.")
            is_done = reversal.carry_out()
            review.show_stale(context.draft)
            is_offered = bool(context.draft.restores)
        if is_offered and reversal.conversation is not current:
            session.switch_to(reversal.conversation)  # So that `apply` finds that draft.
        return is_done

    def _editing_mode(self) -> str:
        return "auto" if self.settings.mode == "auto" else "code"

    def _plan_task(self) -> Task:
        if all(done for _, done in self.checklist()):
            raise ReasonixError("The plan has no step left to do. Add one, or plan again.")
        notes, mode = [checklist.as_note(self.checklist())], self._editing_mode()
        return Task(PROMPTS["carry_out"], mode, notes, carries_out=self.planned_in())

    def _answered_in_plan_mode(self) -> int:
        """The newest turn, chat aside, if it was answered in plan mode; otherwise 0."""
        conversation = self.conversation
        last = next((turn for turn in reversed(conversation.turns) if turn.mode != "chat"), None)
        closed = conversation.closed.get(last.number) if last and last.mode == "plan" else None
        return closed.number if closed and closed.status == "answered" else 0

    def _findings(self) -> "list[Finding]":
        from reasonix_nb.analysis.lint import lint

        workspace = self._session.read().workspace
        checks.require_python(workspace.document.language)
        names = None if workspace.kernel.is_managed else workspace.kernel.inspect("names").split()
        return lint(workspace.cells(), names)

    def _finished(self, number: int | None) -> int:
        closed = self.conversation.closed
        number = max(closed, default=0) if number is None else number
        if number not in closed:
            missing = f"There is no turn {number}" if closed else "There is no turn yet"
            raise ReasonixError(f"{missing}. `%reasonix stats` lists the turns.")
        return number

    def _request(self, number: int) -> Requested:
        requests = self.conversation.requests
        if not -len(requests) <= number < len(requests):
            raise ReasonixError(
                f"There is no request {number}: `usage` has {len(requests)}, counted from 0."
            )
        return requests[number]
