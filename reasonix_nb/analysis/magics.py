"""The variables that a magic reads and binds by name, where its text is not Python."""

import re
from typing import NamedTuple

from reasonix_nb.analysis.syntax import RUNS_PYTHON, WORD

_DEFINES_ANYTHING = re.compile(r"run|pylab|load|loadpy|aimport|cython\w*|\w*_?import")
_TAKES_NO_VARIABLES = re.compile(
    r"system|matplotlib|config|pip|conda|env|cd|(?:re)?load_ext|autoreload|writefile|file|"
    r"html|HTML|markdown|md|md-sandbox|latex|javascript|js|svg|scala|r|fs|"
    r"pinfo2?|psource|pdoc|pdef|pfile|xdel"
)
_SCRIPTS = frozenset({"bash", "sh", "script", "python", "python3", "perl", "ruby"})
_STAR_IMPORT = re.compile(r"\bimport +\*")


class Names(NamedTuple):
    """What one magic does with the notebook's variables."""

    reads: frozenset[str] = frozenset()
    """Each is read if it exists."""
    binds: frozenset[str] = frozenset()
    may_bind: frozenset[str] = frozenset()
    """Where these hold one of `binds`, that binding is a guess."""


def defines_anything(magic: str, line: str, body: str) -> bool:
    if _DEFINES_ANYTHING.fullmatch(magic) or (magic, line.strip()) == ("store", "-r"):
        return True
    return bool(_STAR_IMPORT.search(f"{line} {body}") and names_in(magic, line, body).may_bind)


def names_in(magic: str, line: str, body: str) -> Names:
    if magic in RUNS_PYTHON or _TAKES_NO_VARIABLES.fullmatch(magic):
        return Names()
    if magic in _SCRIPTS:
        return Names(binds=_words(*re.findall(r"--(?:out|err|proc)[ =]+(\w+)", line)))
    if magic == "store":
        return Names(binds=_words(*re.findall(r"-r +([\w ]+)", line)))
    if magic == "Rpull":
        return Names(binds=_words(re.sub(r"(?<!\S)-\S+", "", line)))
    words = _words(line, body)
    if magic == "R":
        outputs = re.findall(r"(?<!\S)(?:-[od] *|--(?:output|dataframe)[ =]+)([\w,]+)", line)
        return Names(words, _words(*outputs))
    if magic in ("Rpush", "Rget"):
        return Names(words)
    results = re.findall(r"(\w+) *=? *<<", line) + re.findall(r"\A\s*(\w+) *<<", body)
    if magic == "sql":
        return Names(words, _words(*results))
    # An extension's magic may run its body as Python, or name its result in any option.
    results += re.findall(r"-o +([\w,]+)", line) + re.findall(r"^(\w+)(?= -|$)", line)
    return Names(words, _words(*results), words)


def _words(*texts: str) -> frozenset[str]:
    return frozenset(WORD.findall(" ".join(texts)))
