"""What each top-level statement of a cell reads, binds and mutates."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

from reasonix_nb.analysis import calls
from reasonix_nb.analysis.effects import MutationFinder, Step
from reasonix_nb.analysis.scopes import Mention, mentions
from reasonix_nb.analysis.syntax import CACHED_SOURCES, magic_of, parse

ANYTHING = "<anything>"
"""Bound by a statement that may define any name. Other pseudo-variables also use <...>."""
WORD = re.compile(r"[^\W\d]\w*")

_DEFINES_ANYTHING = re.compile(r"run|pylab|load|loadpy|aimport|cython\w*|\w*_?import")
_DEFINES_NOTHING = re.compile(
    r"system|matplotlib|config|pip|conda|env|cd|(?:re)?load_ext|autoreload|writefile|file|"
    r"html|HTML|markdown|latex|javascript|js|svg|pinfo2?|timeit|time|capture"
)
_SCRIPT_MAGICS = frozenset({"bash", "sh", "script", "python", "python3", "perl", "ruby"})
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@lru_cache(CACHED_SOURCES)
def steps_of(source: str) -> tuple[Step, ...] | None:
    """None if the source does not parse. The result is shared: do not change it."""
    try:
        body = parse(source).body
        return tuple(_step(statement, statement is body[-1]) for statement in body)
    except (SyntaxError, RecursionError):
        return None


def evaluated_names(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Each variable in a string that `node` evaluates, with the name of the function that does."""
    if not isinstance(node, ast.Call):
        return
    *receiver, name = calls.path_of(node.func)
    if name not in ("query", "eval", "exec"):
        return
    # A DataFrame method reads bare words as columns, and `@x` as a variable.
    pattern = rf"@({WORD.pattern})" if receiver not in ([], ["pd"], ["pandas"]) else WORD.pattern
    for argument in [*node.args[:1], *(k.value for k in node.keywords if k.arg == "expr")]:
        for part in ast.walk(argument):
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                yield from ((word, name) for word in re.findall(pattern, part.value))


def _step(statement: ast.stmt, is_last: bool) -> Step:
    nodes = list(ast.walk(statement))
    step = Step(statement.lineno, hash(ast.dump(statement)))
    found, scope = mentions(statement)
    for mention in found:
        if mention.is_global:
            _record_mention(step, mention)
    step.now.optional_reads |= step.now.binds.keys() - scope.definitely_bound - step.deletes
    step.deletes -= scope.definitely_bound
    MutationFinder(step, found).scan(nodes, statement if is_last else None)
    for node in nodes:
        if isinstance(node, (ast.Import, ast.ImportFrom, ast.Call)):
            _record_implicit(step, node)
        elif isinstance(node, (ast.arg, ast.AnnAssign, ast.FunctionDef)):
            hint = node.returns if isinstance(node, ast.FunctionDef) else node.annotation
            step.mentioned.update(WORD.findall(ast.unparse(hint)) if hint else ())
    match statement:
        case ast.Assign([ast.Name(name)], ast.Lambda()):
            step.callables[name] = False
        case ast.Assign([ast.Name()], ast.Name(name) | ast.Call(ast.Name(name)) as value):
            step.source = name, isinstance(value, ast.Call)
    if not (step.callables and isinstance(statement, (*_DEFINITIONS, ast.Assign))):
        # A lambda passed to `apply`, or a function defined in a block, may be called at once.
        step.now.optional_reads |= step.later.reads.keys() | step.later.optional_reads
        step.now.calls += step.later.calls
    return step


def _record_mention(step: Step, mention: Mention) -> None:
    name, action, line = mention.name, mention.action, mention.node.lineno
    effects = step.later if mention.scope.deferred else step.now
    if action == "bind":
        effects.binds.setdefault(name, line)
        if isinstance(mention.node, _DEFINITIONS):
            step.callables[name] = isinstance(mention.node, ast.ClassDef)
    elif action != "declare":
        step.mentioned.add(name)
        if name not in effects.binds or not (mention.definitely_bound or mention.scope.parent):
            if action == "optional_read":
                effects.optional_reads.add(name)
            else:
                effects.reads.setdefault(name, line)
        if action == "delete" and effects is step.now:
            step.deletes.add(name)


def _record_implicit(step: Step, node: ast.Import | ast.ImportFrom | ast.Call) -> None:
    """Record what the AST's names do not show: import origins, magics, and code in strings."""
    binds, line = step.now.binds, node.lineno
    if not isinstance(node, ast.Call):
        package = f"{node.module or ''}." if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            origin = alias.name if alias.asname else alias.name.partition(".")[0]
            step.imports[alias.asname or origin] = package + origin
        if step.imports.pop("*", None):
            binds[ANYTHING] = line
        return
    words = {word for word, _ in evaluated_names(node)}
    if magic := magic_of(node):
        name, options, body = magic
        if _DEFINES_ANYTHING.fullmatch(name) or (name, options.strip()) == ("store", "-r"):
            binds[ANYTHING] = line
        elif name in _SCRIPT_MAGICS or (name == "store" and "-r" in options):
            listed = re.findall(r"(?:--out|--err|--proc|-r) +([\w ]+)", options)
            binds |= dict.fromkeys(" ".join(listed).split(), line)
        elif name != "store" and not _DEFINES_NOTHING.fullmatch(name):
            # %%sql, %%R and the like read and bind variables by name.
            words = set(WORD.findall(f"{options} {body}"))
            results = re.findall(r"(\w+) *<<|-o +([\w,]+)|^(\w+)(?= -|$)", f"{options}\n", re.M)
            results += re.findall(r"\A\s*(\w+) *(<<)", body)
            binds |= dict.fromkeys(WORD.findall(" ".join(map(" ".join, results))), line)
    elif calls.path_of(node.func) in (("exec",), ("globals",)):
        binds[ANYTHING] = line
    elif file := calls.file_access(node):
        path, writes = f"<file {file[0]}>", file[1]
        if writes:
            (step.later if step.callables else step.now).binds[path] = line
        else:
            words.add(path)
    (step.later if step.callables else step.now).optional_reads |= words
    step.mentioned |= words
