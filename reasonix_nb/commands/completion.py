"""What Tab offers after `%reasonix` and `%%reasonix`."""

from typing import Literal, get_args, get_origin, get_type_hints

from reasonix_nb.agent.agent import MODES
from reasonix_nb.commands.parser import CHOICES, COMMANDS, FLAGS, SETTINGS
from reasonix_nb.settings import FLASH, PRO, Settings

_VERBS = {"skill": ("list", "new"), "mcp": ("list", "add", "remove"), "memory": ("list", "delete")}


def complete(line: str) -> list[str]:
    """`line` runs from the magic's name to the cursor."""
    magic, *before, word = [*line.split(), *[""] * line[-1].isspace()]
    if word.startswith("-"):
        options = [
            flag for flag in (*FLAGS, *["--sent"] * ("prefix" in before)) if flag not in before
        ]
    else:
        options = list(_after(magic, [each for each in before if each not in FLAGS]))
    return sorted(option for option in options if option.startswith(word))


def _after(magic: str, words: list[str]) -> tuple[str, ...]:
    match words:
        case []:
            return MODES if magic.startswith("%%") else tuple(COMMANDS)
        case ["set"]:
            return tuple(name for name in SETTINGS if name != "api_key")
        case ["set", "model"]:
            return FLASH, PRO
        case ["set", name]:
            kind = get_type_hints(Settings).get(name)
            literal = get_args(kind) if get_origin(kind) is Literal else ()
            return ("true", "false") if kind is bool else literal
        case [command]:
            return (CHOICES | _VERBS).get(command, ())
    return ()
