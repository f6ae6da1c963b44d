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
from reasonix_nb.event_buffer import Tape
from reasonix_nb.events import Diff, Listener, Notice
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.settings import PRESETS, PRO, Mode, Settings, load
from reasonix_nb.tools import review
from reasonix_nb.tools.checks import as_event
from reasonix_nb.tools.context import Bench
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
        with self._bench() as bench:
            return bench.workspace.diffs(bench.workspace.draft(bench.workspace.cells()))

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
        with self._bench() as bench:
            _require_draft(bench)
            if verify and (only is not None or not as_event(bench.checks.verify()).complete):
                raise ReasonixError("Not applied, as it was not shown to keep every result.")
            if to is not None:
                bench.workspace.copy_to(Path(to).expanduser())
            elif not bench.workspace.document.writable:
                raise ReasonixError(review.NOT_WRITABLE)
            else:
                verdict = self.draft_verdict()
                draft = bench.workspace.draft(bench.workspace.cells())
                if len(bench.workspace.apply(only).diffs()) < len(draft.diffs()) and verdict:
                    bench.emit(Notice(review.PARTIAL, warning=True))
                review.note_stale(bench)
        return None

    def reject(self) -> None:
        with self._bench() as bench:
            _require_draft(bench)
            bench.workspace.reject()

    def undo(self) -> None:
        """Restore the cells and outputs from before the last applied turn."""
        with self._bench() as bench:
            checkpoints.undo(bench.workspace)
            review.note_stale(bench)

    def redo(self) -> None:
        with self._bench() as bench:
            checkpoints.redo(bench.workspace)
            review.note_stale(bench)

    def refresh(self) -> None:
        """Run the cells that an apply or an undo left out of date in the kernel."""
        with self._bench("auto") as bench:
            due = [cell.id for cell in bench.workspace.cells() if cell.id in self.desk.stale]
            if not due:
                raise NothingToDo("No cell is waiting to be run again.")
            if bench.workspace.has_draft:
                raise ReasonixError("Apply or reject the draft first.")
            run_cells(bench, due)

    def verify(self) -> "Report":
        """Check the draft, or with none the last applied turn."""
        with self._bench() as bench:
            return bench.checks.verify()

    def compact(self) -> bool:
        """Replace the conversation so far by a summary of it."""
        with self._bench() as bench:
            conversation = bench.workspace.conversation
            chat = bench.settings.mode == "chat"
            thread = conversation.thread(
                "chat" if chat else "main", prefix(bench.settings, chat=chat)
            )
            if not thread.accepted:
                raise NothingToDo("There is nothing to compact yet.")
            return compaction.compact(self._model(bench, len(conversation.turns)), thread)

    def new(self) -> None:
        self.desk.switch_to(self.desk.shelf.new())

    def resume(self, conversation: str) -> None:
        self.desk.switch_to(self.desk.shelf.find(conversation))

    def set(self, **settings: Any) -> str:
        """Change settings for this agent's lifetime. Returns what a switch will cost, if any."""
        changed = load(**self.desk.keywords | settings)
        if changed.home != self.settings.home:
            raise ReasonixError("`home` cannot change once in use. Set REASONIX_HOME and restart.")
        notice = switching.cold_start(changed, self.desk.conversation.threads.get("main"))
        self.desk.keywords.update(settings)
        return notice

    def pro(self) -> str:
        """Serve the next turn, and only that one, with Pro. Returns what the switch will cost."""
        self.pro_next = True
        thread = self.desk.conversation.threads.get("main")
        return switching.cold_start(self.settings.changed(model=PRO), thread)

    def preset(self, name: str) -> str:
        if name not in PRESETS:
            raise ReasonixError(f"There is no preset `{name}`. Choose {', '.join(PRESETS)}.")
        return self.set(**PRESETS[name])

    def watched(self, listener: Listener) -> AbstractContextManager[None]:
        """Send every event to `listener` while the block runs."""
        return self.desk.watched(listener)

    def last_failed(self) -> Cell | None:
        with self._bench() as bench:
            return last_failed(bench.workspace.cells())

    def close(self) -> None:
        self.desk.host.kernel.close()
        self.desk.registry.close()
        self.desk.close_client()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _editing_mode(self) -> str:
        return "auto" if self.settings.mode == "auto" else "code"

    def _plan_task(self, harvest: bool) -> Task:
        task = Task(PROMPTS["carry_out"], self._editing_mode(), harvest=harvest)
        turn = self.planned_in()
        if (steps := self.desk.conversation.checklists.get(turn)) is not None:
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
        self.desk.client(settings)
        apart = task.mode == "run"
        task.mode = settings.mode if apart or not task.mode else task.mode
        tape = Tape()
        with self.desk.bench(settings, task.mode, verify=verify) as bench:
            conversation, chat = bench.workspace.conversation, task.mode == "chat"
            number = len(conversation.turns) + 1
            name = f"run {number}" if apart else "chat" if chat else "main"
            thread = conversation.thread(name, prefix(settings, chat=chat))
            bench.view.known = thread.known
            task.attachments = [*task.attachments, *references(bench, task.prompt)]
            task.harvest |= settings.harvest
            self.pro_next = False
            loop = Loop(self._model(bench, number), thread, bench)
            ticker = checklist.Ticker(loop, task.carries_out) if task.carries_out else None
            with self.watched(tape.add), self.watched(ticker) if ticker else nullcontext():
                return conduct(loop, task, tape, ticker)


def _require_draft(bench: Bench) -> None:
    if not bench.workspace.has_draft:
        raise NothingToDo("There is no draft.")
