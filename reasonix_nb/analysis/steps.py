"""What each top-level statement of a cell reads, binds and mutates."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

from reasonix_nb.analysis import calls, magics
from reasonix_nb.analysis.branches import always_evaluated, is_generator
from reasonix_nb.analysis.effects import MutationFinder, Step
from reasonix_nb.analysis.scopes import Mention, mentions
from reasonix_nb.analysis.syntax import CACHED_SOURCES, WORD, magic_of, parse

ANYTHING = "<anything>"
"""Bound by a statement that may define any name. Other pseudo-variables also use <...>."""

_DEFINE_ANYTHING = frozenset(
    {"exec", "execfile", "init_session", "sympy.init_session", "sympy.var", "dill.load_session"}
)
_BIND_UNSEEN = (ast.Call, ast.alias, ast.Subscript, ast.Attribute, ast.Compare)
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


def defines_anything(node: ast.AST) -> bool:
    """Whether `node` can bind global names that its source does not show."""
    if magic := magic_of(node):
        return magics.defines_anything(*magic)
    match node:
        case ast.alias("*"):
            return True
        case ast.Subscript(target, _, ast.Store()) | ast.Attribute(target, "update" | "setdefault"):
            return is_namespace(target)
        case ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython")), method)):
            return method in ("push", "ex", "run_cell", "magic")
        case ast.Call(function):
            return ".".join(calls.path_of(function)) in _DEFINE_ANYTHING
    return False


def is_namespace(node: ast.AST) -> bool:
    """Whether `node` gives the notebook's variables as a dictionary."""
    match node:
        case ast.Call(ast.Name("globals" | "locals" | "vars"), []):
            return True
        case ast.Attribute(_, "user_ns" | "user_global_ns" | "f_globals" | "__globals__"):
            return True
    return False


def _step(statement: ast.stmt, is_last: bool) -> Step:
    nodes = list(ast.walk(statement))
    step = Step(statement.lineno, hash(ast.dump(statement)))
    found, scope = mentions(statement)
    function = statement if isinstance(statement, ast.FunctionDef) else None
    certain = set(always_evaluated([statement]))
    if function and not is_generator(function.body):
        certain.update(always_evaluated(function.body))
    for mention in found:
        if mention.is_global:
            _record_mention(step, mention, mention.node in certain)
    if not function or function.decorator_list:
        # A decorator, or the block around a function, may call it without naming it again.
        step.may_define |= step.later.binds.keys()
    step.now.optional_reads |= step.now.binds.keys() - scope.definitely_bound - step.deletes
    step.deletes -= scope.definitely_bound
    MutationFinder(step, found).scan(nodes, statement if is_last else None)
    for node in nodes:
        if isinstance(node, (ast.Import, ast.ImportFrom, ast.Call)):
            _record_implicit(step, node)
        elif isinstance(node, (ast.arg, ast.AnnAssign, ast.FunctionDef)):
            hint = node.returns if isinstance(node, ast.FunctionDef) else node.annotation
            step.mentioned.update(WORD.findall(ast.unparse(hint)) if hint else ())
        if isinstance(node, _BIND_UNSEEN):
            _record_unseen_bindings(step, node)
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


def _record_mention(step: Step, mention: Mention, is_certain: bool) -> None:
    name, action, line = mention.name, mention.action, mention.node.lineno
    effects = step.later if mention.scope.deferred else step.now
    if action == "bind":
        effects.binds.setdefault(name, line)
        if isinstance(mention.node, _DEFINITIONS):
            step.callables[name] = isinstance(mention.node, ast.ClassDef)
    elif action != "declare":
        step.mentioned.add(name)
        if name not in effects.binds or not (mention.definitely_bound or mention.scope.parent):
            if mention.is_guarded:
                effects.optional_reads.add(name)
            else:
                effects.reads.setdefault(name, line)
                effects.certain_reads.update([name] if is_certain else [])
        if action == "delete" and effects is step.now:
            step.deletes.add(name)
            step.may_define.update([] if is_certain else [name])


def _record_unseen_bindings(step: Step, node: ast.expr | ast.alias) -> None:
    if defines_anything(node):
        step.now.binds[ANYTHING] = node.lineno
    match node:
        case ast.Compare(
            ast.Constant(str(name)), _, [ast.Call(ast.Name("dir" | "locals" | "vars"))]
        ):
            step.may_define.add(name)
        case ast.Attribute(ast.Name("builtins" | "__builtins__"), name, ast.Store()):
            step.may_define.add(name)


def _record_implicit(step: Step, node: ast.Import | ast.ImportFrom | ast.Call) -> None:
    """Record what the AST's names do not show: import origins, magics, and code in strings."""
    binds, line = step.now.binds, node.lineno
    if not isinstance(node, ast.Call):
        package = f"{node.module or ''}." if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            origin = alias.name if alias.asname else alias.name.partition(".")[0]
            step.imports[alias.asname or origin] = package + origin
        step.imports.pop("*", None)
        return
    words = {word for word, _ in evaluated_names(node)}
    if magic := magic_of(node):
        names = magics.names_in(*magic)
        words |= names.reads
        binds |= dict.fromkeys(names.binds, line)
        step.may_define |= names.may_bind | names.binds
    elif calls.path_of(node.func) == ("globals",):
        # Whatever holds the dictionary can add to it.
        binds[ANYTHING] = line
    elif file := calls.file_access(node):
        path, writes = f"<file {file[0]}>", file[1]
        if writes:
            (step.later if step.callables else step.now).binds[path] = line
        else:
            words.add(path)
    (step.later if step.callables else step.now).optional_reads |= words
    step.mentioned |= words
