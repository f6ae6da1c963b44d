"""Whether two pieces of code are the same but for where they stand and what things are called."""

import ast
import functools
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from reasonix_nb.verification.sides import Side
from reasonix_nb.verification.statements import BLOCKS, FUNCTIONS, Unit, head, is_docstring, names

_EXITS = (ast.Return, ast.Continue, ast.Break, ast.Raise)
_IGNORED = {"ctx", "annotation", "returns", "type_comment", "kind", "msg"}


def _block(unit: Unit) -> tuple[str, list[Any], int]:
    for field in BLOCKS:
        block = getattr(unit.owner, field, None)
        if isinstance(block, list) and unit.node in block:
            return field, block, block.index(unit.node)
    return "orelse" if unit.node is getattr(unit.owner, "orelse", None) else "", [unit.node], 0


def block_from(unit: Unit) -> list[ast.AST]:
    """The unit, and what follows it in its block."""
    _, block, position = _block(unit)
    return block[position:]


def block_before(unit: Unit) -> list[ast.AST]:
    _, block, position = _block(unit)
    return [node for node in block[:position] if not is_docstring(node)]


def has_exit(node: ast.AST) -> bool:
    """Whether what follows the statement can be passed over."""
    return not isinstance(node, FUNCTIONS) and any(isinstance(n, _EXITS) for n in ast.walk(node))


def _conditions(unit: Unit) -> list[object]:
    """What decides whether the unit runs."""
    owner = unit.owner
    if isinstance(owner, ast.IfExp):
        return [_block(unit)[0], owner.test]
    if isinstance(owner, ast.Lambda):
        return [owner.args]
    if isinstance(unit.node, ast.expr):
        return [owner]
    if before := block_before(unit):
        return [head(node) for node in before if has_exit(node)]
    return [] if isinstance(owner, ast.Module) else [_block(unit)[0], head(owner)]


class _Shape(NamedTuple):
    tokens: tuple[str, ...]
    """The code without its variables' names."""
    names: tuple[str, ...]


class Equivalence:
    def __init__(self, original: Side, draft: Side) -> None:
        self._variables = _variables(original), _variables(draft)
        shared = original.flow.last_writer.keys() & draft.flow.last_writer.keys()
        # A constant that keeps its name is compared as a variable.
        self._constants = [
            {name: value for name, value in _constants(side).items() if name not in shared}
            for side in (original, draft)
        ]
        trees = original.all_trees
        self._old_names = {name for tree in trees for name in _identifiers(tree)}
        self._shapes: dict[tuple[Unit, bool, int | None], _Shape] = {}

    def holds(self, old: Unit, new: Unit, alone: bool) -> bool:
        """For the two lines `alone`, or with their conditions and the rest of their blocks."""
        if type(old.node) is not type(new.node):
            return False
        after = self._shape(new, alone, 1)
        # A constant of the original's may have become a parameter, and so count as a name.
        shapes = (self._shape(old, alone, side) for side in (0, None))
        return any(
            s.tokens == after.tokens and self._are_renamed(old, new, s, after) for s in shapes
        )

    def _are_renamed(self, old: Unit, new: Unit, before: _Shape, after: _Shape) -> bool:
        pairs = set(zip(before.names, after.names, strict=True))
        is_one_to_one = len(pairs) == len(set(before.names)) == len(set(after.names))
        renamed = {now for was, now in pairs if was != now}
        if not renamed or not is_one_to_one:
            return is_one_to_one
        changes = (pair for pair in pairs if pair[0] != pair[1])
        if not all(was in self._variables[0] and now in self._variables[1] for was, now in changes):
            return False
        # A name that the original could have used in this place is another variable.
        taken = self._old_names - _locals(new) | _locals(old)
        return taken.isdisjoint(renamed)

    def _shape(self, unit: Unit, alone: bool, side: int | None) -> _Shape:
        """With the constants of that side put in place of their names."""
        if (unit, alone, side) not in self._shapes:
            parts = [head(unit.node)] if alone else [*_conditions(unit), *block_from(unit)]
            shadowed = _locals(unit)
            known = {} if side is None else self._constants[side]
            constants = {name: value for name, value in known.items() if name not in shadowed}
            found: list[str] = []
            self._shapes[unit, alone, side] = _Shape(
                tuple(_tokens(parts, constants, found)), tuple(found)
            )
        return self._shapes[unit, alone, side]


def _tokens(node: object, constants: dict[str, ast.expr], found: list[str]) -> Iterator[str]:
    if isinstance(node, ast.Name) and node.id in constants:
        yield from _tokens(constants[node.id], {}, found)
    elif isinstance(node, list):
        yield "["
        for item in node:
            if not (isinstance(item, ast.AST) and is_docstring(item)):
                yield from _tokens(item, constants, found)
        yield "]"
    elif isinstance(node, ast.AST):
        yield type(node).__name__
        for field, value in ast.iter_fields(node):
            if isinstance(value, str) and field == _NAME_FIELDS.get(type(node)):
                found.append(value)
            elif field not in _IGNORED:
                yield from _tokens(value, constants, found)
    else:
        yield repr(node)


_NAME_FIELDS: dict[type[ast.AST], str] = {
    ast.Name: "id",
    ast.arg: "arg",
    **dict.fromkeys((*FUNCTIONS, ast.ExceptHandler), "name"),
}


def _identifiers(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if name := getattr(node, _NAME_FIELDS.get(type(node), ""), None):
            yield name


def _variables(side: Side) -> set[str]:
    """The names that its own code defines, unlike builtins and imports, which cannot be renamed."""
    defining = (
        node for node in side.nodes() if not isinstance(getattr(node, "ctx", None), ast.Load)
    )
    return {getattr(node, _NAME_FIELDS.get(type(node), ""), "") for node in defining}


def _locals(unit: Unit) -> set[str]:
    """The parameters and variables of the functions around it."""
    found: set[str] = set()
    around: Unit | None = unit
    while around:
        if isinstance(function := around.owner, (*FUNCTIONS, ast.Lambda)):
            found.update(names(function, ast.Store), _identifiers(function.args))
        around = around.parent
    return found


@functools.lru_cache(2)
def _constants(side: Side) -> dict[str, ast.expr]:
    """Names that are given a literal once, at the top level."""
    trees = side.all_trees
    bindings = Counter(name for tree in trees for name in names(tree, ast.Store))
    found = {}
    for node in (node for tree in trees for node in tree.body):
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if value and bindings[name] == 1 and _is_literal(value):
                    found[name] = value
    return found


def _is_literal(value: ast.expr) -> bool:
    return not any(isinstance(node, ast.Name) for node in ast.walk(value))


def resolved(value: ast.expr, side: Side) -> ast.expr:
    """The literal that it names, or else itself."""
    return _constants(side).get(getattr(value, "id", ""), value)
