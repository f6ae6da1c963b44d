"""The object behind the magics, the panel, the command line and the Python API."""

from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

from reasonix_nb.agent import checklist, checkpoints, compaction, switching
from reasonix_nb.agent.conduct import Task, conduct
from reasonix_nb.agent.loop import Loop
from reasonix_nb.agent.notes import last_failed, references
from reasonix_nb.agent.planning import Planning
from reasonix_nb.agent.prompts import PROMPTS, prefix
from reasonix_nb.agent.turn import Turn
from reasonix_nb.errors import NothingToDo, ReasonixError
from reasonix_nb.event_buffer import EventBuffer
from reasonix_nb.events import Diff, Listener, Notice
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.settings import PRESETS, PRO, Mode, Settings, load
from reasonix_nb.tools import review
from reasonix_nb.tools.checks import as_event
from reasonix_nb.tools.context import ToolContext
from reasonix_nb.tools.run import run_cells

if TYPE_CHECKING:
    from reasonix_nb.verification import Report

MODES = (*get_args(Mode), "run")
_MOST_FINDINGS = 40


class BaseAgent(Planning):
    pro_next = False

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
        return self._turn(Task(prompt, mode or "", harvest=harvest), verify=verify, pro=pro)

    def fix(self, *, verify: bool = False, pro: bool = False, harvest: bool = False) -> Turn:
        """Mend the last error, and run the mended cell again."""
        if not (failed := self.last_failed()):
            raise NothingToDo("No cell has failed, so there is nothing to fix.")
        task = Task(PROMPTS["fix"].format(cell=failed.id), self._editing_mode(), rerun=failed.id)
        task.harvest = harvest
        return self._turn(task, verify=verify, pro=pro)

    def refactor(self, *, pro: bool = False, harvest: bool = False) -> Turn:
        """Clean up the whole notebook, with lint's findings as the brief. Always verified."""
        found = [f"\n- {each.cell_id}: {each.message}" for each in self._findings()]
        brief = " Lint found:" + "".join(found[:_MOST_FINDINGS]) if found else ""
        task = Task(
            PROMPTS["refactor"].format(findings=brief), self._editing_mode(), harvest=harvest
        )
        return self._turn(task, verify=True, pro=pro)

    def diff(self) -> tuple[Diff, ...]:
        """The draft: what `apply` would change."""
        with self._context() as context:
            return context.workspace.diffs(context.workspace.draft(context.workspace.cells()))

    def apply(
        self,
        to: str | Path | None = None,
        *,
        only: Collection[str] | None = None,
        verify: bool = False,
        pro: bool = False,
        harvest: bool = False,
    ) -> Turn | None:
        """Apply the draft, or carry out the plan. `to` writes a copy; `only` names diffs' keys."""
        if to is None and self.has_plan():
            return self._turn(self._plan_task(harvest), verify=verify, pro=pro)
        with self._context() as context:
            _require_draft(context)
            if verify and (only is not None or not as_event(context.checks.verify()).complete):
                raise ReasonixError("Not applied, as it was not shown to keep every result.")
            if to is not None:
                context.workspace.copy_to(Path(to).expanduser())
            elif not context.workspace.document.writable:
                raise ReasonixError(review.NOT_WRITABLE)
            else:
                verdict = self.draft_verdict()
                draft = context.workspace.draft(context.workspace.cells())
                if len(context.workspace.apply(only).diffs()) < len(draft.diffs()) and verdict:
                    context.emit(Notice(review.PARTIAL, warning=True))
                review.note_stale(context)
        return None

    def reject(self) -> None:
        with self._context() as context:
            _require_draft(context)
            context.workspace.reject()

    def undo(self) -> None:
        """Restore the cells and outputs from before the last applied turn."""
        with self._context() as context:
            checkpoints.undo(context.workspace)
            review.note_stale(context)

    def redo(self) -> None:
        with self._context() as context:
            checkpoints.redo(context.workspace)
            review.note_stale(context)

    def refresh(self) -> None:
        """Run the cells that an apply or an undo left out of date in the kernel."""
        with self._context("auto") as context:
            due = [cell.id for cell in context.workspace.cells() if cell.id in self.session.stale]
            if not due:
                raise NothingToDo("No cell is waiting to be run again.")
            if context.workspace.has_draft:
                raise ReasonixError("Apply or reject the draft first.")
            run_cells(context, due)

    def verify(self) -> "Report":
        """Check the draft, or with none the last applied turn."""
        with self._context() as context:
            return context.checks.verify()

    def compact(self) -> bool:
        """Replace the conversation so far by a summary of it."""
        with self._context() as context:
            conversation = context.workspace.conversation
            chat = context.settings.mode == "chat"
            thread = conversation.thread(
                "chat" if chat else "main", prefix(context.settings, chat=chat)
            )
            if not thread.accepted:
                raise NothingToDo("There is nothing to compact yet.")
            return compaction.compact(self._model(context, len(conversation.turns)), thread)

    def new(self) -> None:
        self.session.switch_to(self.session.shelf.new())

    def resume(self, conversation: str) -> None:
        self.session.switch_to(self.session.shelf.find(conversation))

    def set(self, **settings: Any) -> str:
        """Change settings for this agent's lifetime. Returns what a switch will cost, if any."""
        changed = load(**self.session.keywords | settings)
        if changed.home != self.settings.home:
            raise ReasonixError("`home` cannot change once in use. Set REASONIX_HOME and restart.")
        notice = switching.cold_start(changed, self.session.conversation.threads.get("main"))
        self.session.keywords.update(settings)
        return notice

    def pro(self) -> str:
        """Serve the next turn, and only that one, with Pro. Returns what the switch will cost."""
        self.pro_next = True
        thread = self.session.conversation.threads.get("main")
        return switching.cold_start(self.settings.changed(model=PRO), thread)

    def preset(self, name: str) -> str:
        if name not in PRESETS:
            raise ReasonixError(f"There is no preset `{name}`. Choose {', '.join(PRESETS)}.")
        return self.set(**PRESETS[name])

    def watched(self, listener: Listener) -> AbstractContextManager[None]:
        """Send every event to `listener` while the block runs."""
        return self.session.watched(listener)

    def last_failed(self) -> Cell | None:
        with self._context() as context:
            return last_failed(context.workspace.cells())

    def close(self) -> None:
        self.session.host.kernel.close()
        self.session.registry.close()
        self.session.close_client()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _editing_mode(self) -> str:
        return "auto" if self.settings.mode == "auto" else "code"

    def _plan_task(self, harvest: bool) -> Task:
        task = Task(PROMPTS["carry_out"], self._editing_mode(), harvest=harvest)
        turn = self.planned_in()
        if (steps := self.session.conversation.checklists.get(turn)) is not None:
            if all(done for _, done in steps):
                raise ReasonixError("The plan has no step left to do. Add one, or plan again.")
            task.attachments, task.carries_out = [checklist.as_note(steps)], turn
        return task

    def _turn(self, task: Task, *, verify: bool = False, pro: bool = False) -> Turn:
        if task.mode and task.mode not in MODES:
            raise ReasonixError(f"There is no mode `{task.mode}`. Choose {', '.join(MODES)}.")
        settings: Settings = self.settings
        if pro or self.pro_next:
            settings = settings.changed(model=PRO)
        self.session.client(settings)
        apart = task.mode == "run"
        task.mode = settings.mode if apart or not task.mode else task.mode
        buffer = EventBuffer()
        with self.session.context(settings, task.mode, verify=verify) as context:
            conversation, chat = context.workspace.conversation, task.mode == "chat"
            number = len(conversation.turns) + 1
            name = f"run {number}" if apart else "chat" if chat else "main"
            thread = conversation.thread(name, prefix(settings, chat=chat))
            context.view.known = thread.known
            task.attachments = [*task.attachments, *references(context, task.prompt)]
            task.harvest |= settings.harvest
            self.pro_next = False
            loop = Loop(self._model(context, number), thread, context)
            ticker = checklist.Ticker(loop, task.carries_out) if task.carries_out else None
            with self.watched(buffer.add), self.watched(ticker) if ticker else nullcontext():
                return conduct(loop, task, buffer, ticker)


def _require_draft(context: ToolContext) -> None:
    if not context.workspace.has_draft:
        raise NothingToDo("There is no draft.")
