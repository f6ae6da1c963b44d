"""Facts that outlast a conversation. They are kept in the user's folder, not the project's."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Notice
from reasonix_nb.gate import Approval
from reasonix_nb.notebook.handles import digest
from reasonix_nb.storage import private_folder, write_private
from reasonix_nb.tools.capabilities.project import Project
from reasonix_nb.tools.context import ToolContext

MAX_MEMORIES = 100


class Memory(Struct, frozen=True):
    """A remembered fact."""

    project: str
    """The project's root, or empty if the memory applies to every project."""
    text: str

    @property
    def id(self) -> str:
        return "m" + digest(f"{self.project}\n{self.text}")[:6]


class _MemoryFile(Struct):
    version: Literal[1]
    memories: list[Memory]


def remember(
    context: ToolContext, text: Annotated[str, Meta(max_length=500)], everywhere: bool = False
) -> str:
    """Keep a fact for later conversations in this project, or `everywhere`."""
    project = Project(context.workspace.document.path, context.settings)
    text = " ".join(context.redactor.mask(text).split())
    if not text or "<secret-" in text:
        raise ReasonixError("A memory cannot be empty, or hold a secret.")
    memory, known = Memory("" if everywhere else str(project.root), text), memories(project)
    if memory in known:
        return f"Known already, as {memory.id}."
    if len(known) >= MAX_MEMORIES:
        raise ReasonixError(f"There are {MAX_MEMORIES} memories already. Use forget(id) first.")
    question = f"Remember this in {'every' if everywhere else 'this'} project?"
    context.gate.check(Approval(question, details=(text,), needs_person=everywhere))
    with _edit_memories(project) as stored:
        stored += [] if memory in stored else [memory]
    context.emit(Notice(f"Remembered: {text} (`%reasonix memory delete {memory.id}` forgets it.)"))
    return f"Remembered as {memory.id}."


def forget(context: ToolContext, id: str) -> str:
    """Delete a memory."""
    project = Project(context.workspace.document.path, context.settings)
    if not (found := [memory for memory in memories(project) if memory.id == id]):
        raise ReasonixError(f"There is no memory {id}.")
    everywhere = not found[0].project
    context.gate.check(Approval("Forget this?", details=(found[0].text,), needs_person=everywhere))
    delete(project, found[0])
    return "Forgotten."


def memories(project: Project) -> list[Memory]:
    return [each for each in _read(project) if each.project in ("", str(project.root))]


def delete(project: Project, memory: Memory) -> None:
    with _edit_memories(project) as stored:
        stored[:] = [each for each in stored if each != memory]


def _read(project: Project) -> list[Memory]:
    path = project.memory_file()
    try:
        return msgspec.json.decode(path.read_bytes(), type=_MemoryFile).memories
    except FileNotFoundError:
        return []
    except (OSError, ValueError) as error:
        raise ReasonixError(f"Cannot read {path} ({error}). Fix or delete it.") from None


@contextmanager
def _edit_memories(project: Project) -> Iterator[list[Memory]]:
    from filelock import FileLock

    with FileLock(private_folder(project.home) / "memory.lock"):
        yield (stored := _read(project))
        data = msgspec.json.encode(_MemoryFile(1, stored))
        write_private(project.memory_file(), msgspec.json.format(data))
