"""Changes that no run on this data would show, found by reading the code."""

import ast
from collections.abc import Iterator
from pathlib import Path

from reasonix_nb.analysis.scopes import mentions
from reasonix_nb.analysis.trace import PREDEFINED
from reasonix_nb.verification.coverage import Coverage
from reasonix_nb.verification.equivalence import resolved
from reasonix_nb.verification.pieces import Marked, Piece
from reasonix_nb.verification.record import Record
from reasonix_nb.verification.report import Gap
from reasonix_nb.verification.sides import Side, parse
from reasonix_nb.verification.statements import FUNCTIONS, Function, callee, is_docstring


def find(coverage: Coverage, old: Record, new: Record) -> Iterator[Gap]:
    yield from _lost_assertions(coverage)
    yield from _unused_defaults(coverage)
    yield from _undefined_names(coverage, old.set_in.keys() - new.set_in.keys())


def _functions(marked: Marked) -> Iterator[tuple[Piece, Function]]:
    return ((p, p.unit.node) for p in marked.pieces.values() if isinstance(p.unit.node, FUNCTIONS))


def _lost_assertions(coverage: Coverage) -> Iterator[Gap]:
    checkers = {f.name for _, f in _functions(coverage.old) if _only_checks(f)}
    for piece in coverage.old.edited:
        if _is_assertion(piece.unit.node, checkers) and not coverage.is_kept(piece, alone=True):
            yield Gap.at(piece.line, f"this check is changed or gone: {piece.line.code}")


def _is_assertion(node: ast.AST, checkers: set[str]) -> bool:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        name = callee(node.value)
        return name in checkers or name.startswith(("assert", "raise_"))
    return isinstance(node, ast.Assert)


def _only_checks(function: Function) -> bool:
    """It can raise, and has no other effect and no value."""
    nodes = list(ast.walk(function))
    checks = [n for n in nodes if isinstance(n, ast.Raise) or _is_assertion(n, set())]
    effects = (n for n in nodes if isinstance(n, ast.Expr | ast.Return) and n.value)
    return bool(checks) and all(is_docstring(n) or n in checks for n in effects)


def _positional(function: Function) -> list[str]:
    return [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]


def _defaults(function: Function, side: Side) -> dict[str, str]:
    """Every parameter, in order, with the code of its default or an empty text."""
    spec, positional = function.args, _positional(function)
    values = [*[None] * (len(positional) - len(spec.defaults)), *spec.defaults, *spec.kw_defaults]
    parameters = [*positional, *(parameter.arg for parameter in spec.kwonlyargs)]
    codes = (ast.unparse(resolved(value, side)) if value else "" for value in values)
    return dict(zip(parameters, codes, strict=True))


def _unused_defaults(coverage: Coverage) -> Iterator[Gap]:
    old = [function for _, function in _functions(coverage.old)]
    edited = set(coverage.new.edited)
    for piece, function in _functions(coverage.new):
        if piece not in edited:
            continue
        now = _defaults(function, coverage.draft)
        renamed = [f for f in old if f.name not in coverage.draft_functions]
        earlier = [f for f in old if f.name == function.name] or [
            f for f in renamed if _positional(f) == _positional(function)
        ]
        versions = [_defaults(f, coverage.original) for f in earlier]
        for position, (name, default) in enumerate(now.items()):
            was = [_default_of(name, position, defaults, now) for defaults in versions]
            if any(was) and default not in was and not _is_omitted(name, function, coverage.draft):
                change = f"{max(was)} -> {default or '(none)'}"
                yield Gap.at(piece.line, f"no call uses the changed default of {name}: {change}")


def _default_of(name: str, position: int, was: dict[str, str], now: dict[str, str]) -> str:
    """A parameter that the function did not have may be the one that stood in its place."""
    replaced = [old for old in list(was)[position : position + 1] if old not in now]
    return was.get(name, was[replaced[0]] if replaced else "")


def _is_omitted(parameter: str, function: Function, side: Side) -> bool:
    """Whether a call leaves the parameter out. A function that is passed on gets one argument."""
    positional = _positional(function)
    position = positional.index(parameter) if parameter in positional else len(positional) + 99
    for call in (node for node in side.nodes() if isinstance(node, ast.Call)):
        keywords = {keyword.arg for keyword in call.keywords}
        if keywords & {parameter, None, "args"} or any(
            isinstance(a, ast.Starred) for a in call.args
        ):
            continue
        if callee(call) == function.name:
            has_self = isinstance(call.func, ast.Attribute) and positional[:1] in (
                ["self"],
                ["cls"],
            )
            if len(call.args) + has_self <= position:
                return True
        elif position and any(getattr(a, "id", "") == function.name for a in call.args):
            return True
    return False


def _undefined_names(coverage: Coverage, dropped: set[str]) -> Iterator[Gap]:
    """The draft ran to its end, so a line that reads such a name never ran."""
    draft = coverage.draft
    dropped = dropped - draft.flow.last_writer.keys() - PREDEFINED
    for place, tree in zip(draft.places, draft.trees, strict=True):
        for name, line in _unbound(tree).items():
            if name in dropped:
                yield Gap(place, f"line {line}: {name} is no longer defined")
    for path, text in draft.files.items():
        if text and path.endswith(".py") and "import *" not in text:
            known = PREDEFINED | _unbound(parse(coverage.original.files[path] or "")).keys()
            for name, line in _unbound(parse(text)).items():
                if name not in known and not name.startswith("__"):
                    yield Gap(None, f"{Path(path).name} line {line}: {name} is not defined")


def _unbound(tree: ast.Module) -> dict[str, int]:
    found = [mention for mention in mentions(tree)[0] if mention.is_global]
    bound = {mention.name for mention in found if mention.action == "bind"}
    return {m.name: m.node.lineno for m in found if m.action == "read" and m.name not in bound}
