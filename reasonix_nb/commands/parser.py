"""Tells a command from a prompt. A line is a command only if all of it parses as one."""

import difflib
import keyword
import re

from msgspec import Struct

from reasonix_nb.agent.agent import MODES
from reasonix_nb.commands import capabilities
from reasonix_nb.errors import ReasonixError
from reasonix_nb.settings import PRESETS, Settings

FLAGS = ("--verify", "--pro", "--harvest", "--again", "--to")
SETTINGS = Settings.__struct_fields__

# What may follow each command's name.
COMMANDS = {
    **{name: pattern for name, (pattern, _) in capabilities.COMMANDS.items()},
    **dict.fromkeys(("help", "fix", "refactor", "diff", "reject", "undo", "redo", "refresh"), ""),
    **dict.fromkeys(("checkpoints", "verify", "lint", "usage", "stats", "pro", "new"), ""),
    **dict.fromkeys(("conversations", "compact", "login", "panel", "doctor"), ""),
    "harvest": r"(?: (on|off|\d{1,9}))?",
    "apply": r"""(?: (\S+\.ipynb|"[^"]+\.ipynb"|'[^']+\.ipynb'))?""",
    "prefix": r"(?: (-?\d+))?(?: (--sent))?",
    "mode": r"(?: (\S+))?",
    "preset": r"(?: (\S+))?",
    "resume": r" (\S*\d\S*|[a-f]{6})",
    "set": rf"(?: ({'|'.join(SETTINGS)})(?: (\S+))?| ([a-z]+_[a-z_]+) (\S+))?",
}
CHOICES = {"mode": MODES[:-1], "preset": tuple(PRESETS), "harvest": ("on", "off")}

_TAKES = {
    **dict.fromkeys(("fix", "refactor", "apply"), FLAGS),
    **dict.fromkeys(("reject", "undo", "redo", "new", "compact", "harvest"), ("--again",)),
}
_FLAG = re.compile(r"\s*(--to(?:=|\s+)\S+|--[a-z][\w-]*)(?:\s+|$)")


class Request(Struct):
    command: str = ""
    """Empty for a prompt."""
    arguments: tuple[str, ...] = ()
    prompt: str = ""
    mode: str = ""
    flags: frozenset[str] = frozenset()
    to: str = ""


def parse(line: str, cell: str | None) -> Request:
    request = Request()
    line = _take_flags(line.strip(), request)
    if cell is not None and cell.strip():
        return _cell_prompt(line, cell, request)
    if cell is not None and line.partition(" ")[0] in ("", *MODES):
        raise ReasonixError("The prompt is empty. Write it on the lines below `%%reasonix`.")
    name, _, rest = (line or "help").partition(" ")
    if name == "login" and re.fullmatch(r"\S{12,}", rest.strip()):
        raise ReasonixError(
            "A key typed into a cell is saved with the notebook. Delete it, and run "
            "`%reasonix login` alone."
        )
    if name == "set":
        rest = re.sub(r"^(\s*\w+)\s*=\s*", r"\1 ", rest)
    if name in COMMANDS:
        given, flags = re.subn(r"(?<!\S)--(?:verify|pro|harvest|again)(?!\S)", "", rest)
        if found := re.fullmatch(COMMANDS[name], " ".join(["", *given.split()])):
            request.flags |= {word for word in rest.split() if flags and word in FLAGS}
            if unused := request.flags.difference(_TAKES.get(name, ())):
                raise ReasonixError(f"`{name}` does not take `{min(unused)}`.")
            request.command = name
            request.arguments = tuple(filter(None, found.groups()))
            return request
    if not rest and re.fullmatch(r"[A-Za-z_-]+", name):
        raise ReasonixError(_unknown(name))
    request.prompt = line
    return request


def _cell_prompt(line: str, cell: str, request: Request) -> Request:
    word, _, rest = line.partition(" ")
    if word in MODES and (not rest.strip() or rest.lstrip().startswith("--")):
        request.mode, line = word, _take_flags(rest, request)
    if line and " " not in line.partition(" --")[0]:
        close = difflib.get_close_matches(line.split()[0], MODES, n=1)
        hint = f"Did you mean `{close[0]}`?" if close else f"The modes are {', '.join(MODES)}."
        raise ReasonixError(f"`{line.split()[0]}` is not a mode. {hint}")
    request.prompt = f"{line}\n{cell}" if line else cell
    return request


def _take_flags(line: str, request: Request) -> str:
    while found := _FLAG.match(line):
        flag, *value = re.split(r"[=\s]+", found[1], maxsplit=1)
        if flag == "--help":
            return "help"
        if flag not in FLAGS:
            raise ReasonixError(f"There is no flag `{flag}`. The flags are {', '.join(FLAGS)}.")
        if flag == "--to":
            request.to = "".join(value)
            if not request.to.isidentifier() or keyword.iskeyword(request.to):
                raise ReasonixError("`--to` takes the name of a variable, as in `--to summary`.")
        request.flags |= {flag}
        line = line[found.end() :]
    return line.strip()


def _unknown(word: str) -> str:
    if word == "resume":
        return "`resume` takes an id from `%reasonix conversations`."
    close = difflib.get_close_matches(word.lower(), COMMANDS, n=1)
    hint = f"Did you mean `%reasonix {close[0]}`?" if close else "`%reasonix` lists them."
    return f"`{word}` is not a command. {hint} For a one-word prompt, use `%%reasonix`."
