"""Every mention of a variable in a tree, in the order it runs, with the scope that owns it."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from reasonix_nb.analysis.syntax import EXPANDED, TIMED

Action = Literal["read", "peek", "bind", "delete", "declare"]
"""A peek is a read that does no harm if the name is undefined."""
Kind = Literal["notebook", "function", "class", "comprehension"]
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@dataclass(eq=False)
class Scope:
    kind: Kind
    node: ast.AST
    parent: "Scope | None" = None
    deferred: bool = False
    """Whether its code waits for a call."""
    bound: set[str] = field(default_factory=set)
    settled: set[str] = field(default_factory=set)
    """Bound so far, whichever branches were taken."""
    declared: dict[str, ast.Global | ast.Nonlocal] = field(default_factory=dict)


class Mention(NamedTuple):
    name: str
    action: Action
    node: Any
    scope: Scope
    settled: bool

    def owner(self, name: str | None = None) -> Scope:
        """The scope whose variable this is, or would be if it were called `name`."""
        name, scope = name or self.name, self.scope
        while scope.parent:
            if isinstance(declared := scope.declared.get(name), ast.Global):
                break
            if name in scope.bound and not declared:
                if scope.kind != "class":
                    return scope
                if scope is self.scope:
                    # A class body reads the global until it has bound its own.
                    if self.action == "bind" or self.settled or name != self.name:
                        return scope
                    break
            scope = scope.parent
        while scope.parent:
            scope = scope.parent
        return scope

    @property
    def is_global(self) -> bool:
        return self.owner().parent is None


def mentions(tree: ast.AST) -> tuple[list[Mention], Scope]:
    walker = _Walker(tree)
    walker.visit(tree)
    return walker.found, walker.scope


def parameters(function: Function) -> list[ast.arg]:
    spec = function.args
    every = [*spec.posonlyargs, *spec.args, spec.vararg, *spec.kwonlyargs, spec.kwarg]
    return [parameter for parameter in every if parameter]


class _Walker(ast.NodeVisitor):
    def __init__(self, tree: ast.AST) -> None:
        self.scope = Scope("notebook", tree)
        self.found: list[Mention] = []
        self.reading: Action = "read"

    def note(self, name: str, action: Action, node: ast.AST, scope: Scope | None = None) -> None:
        scope = scope or self.scope
        self.found.append(Mention(name, action, node, scope, name in scope.settled))
        if action in ("bind", "delete"):
            scope.bound.add(name)
            (scope.settled.add if action == "bind" else scope.settled.discard)(name)

    def each(self, nodes: Iterable[ast.AST | None], peeking: bool = False) -> None:
        reading = self.reading
        self.reading = "peek" if peeking else reading
        for node in nodes:
            if node:
                self.visit(node)
        self.reading = reading

    @contextmanager
    def inside(self, kind: Kind, node: ast.AST, deferred: bool = False) -> Iterator[None]:
        outer = self.scope
        self.scope = Scope(kind, node, outer, deferred or outer.deferred)
        yield
        self.scope = outer

    @contextmanager
    def generic(self, node: ast.AST) -> Iterator[None]:
        """The scope of the `T` in `def first[T]`, if there is one."""
        variables = getattr(node, "type_params", ())
        with self.inside("function", node) if variables else nullcontext():
            for variable in variables:
                self.note(variable.name, "bind", variable)
                self.each(ast.iter_child_nodes(variable), peeking=True)
            yield

    def either(self, branches: Iterable[Iterable[ast.AST]]) -> None:
        before, outcomes = self.scope.settled, []
        for branch in branches:
            self.scope.settled = set(before)
            self.each(branch)
            outcomes.append(self.scope.settled)
        self.scope.settled = set.intersection(*outcomes)

    def visit_Constant(self, node: ast.Constant) -> None:
        pass

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Load):
            self.note(node.id, self.reading, node)
        else:
            self.note(node.id, "bind" if isinstance(node.ctx, ast.Store) else "delete", node)

    def visit_keyword(self, node: ast.keyword) -> None:
        self.each([node.value], peeking=node.arg == EXPANDED)

    def visit_Assign(self, node: ast.Assign) -> None:
        self.each([node.value, *node.targets])

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Name):
            self.note(node.target.id, self.reading, node.target)
        self.each([node.value, node.target])

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self.each([node.annotation], peeking=True)
        if node.value or self.scope.parent or not isinstance(node.target, ast.Name):
            self.each([node.value, node.target])
        else:
            self.note(node.target.id, "declare", node.target)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> None:
        self.visit(node.value)
        scope = self.scope
        while scope.kind == "comprehension" and scope.parent:
            scope = scope.parent
        self.note(node.target.id, "bind", node.target, scope)

    def visit_For(self, node: ast.For | ast.AsyncFor) -> None:
        self.each([node.iter, node.target, *node.body, *node.orelse])

    def visit_If(self, node: ast.If) -> None:
        self.visit(node.test)
        self.either([node.body, node.orelse])

    def visit_IfExp(self, node: ast.IfExp) -> None:
        self.each([node.test, node.body, node.orelse])

    def visit_Match(self, node: ast.Match) -> None:
        self.visit(node.subject)
        self.either([[], *([case] for case in node.cases)])

    def visit_Try(self, node: ast.Try) -> None:
        caught = (getattr(handler.type, "id", "") for handler in node.handlers)
        self.each(node.body, peeking="NameError" in caught)
        self.either([node.orelse, *([handler] for handler in node.handlers)])
        self.each(node.finalbody)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        self.each([node.type])
        if node.name:
            self.note(node.name, "bind", node)
        self.each(node.body)

    def visit_MatchAs(self, node: ast.MatchAs | ast.MatchStar | ast.MatchMapping) -> None:
        self.generic_visit(node)
        if name := node.rest if isinstance(node, ast.MatchMapping) else node.name:
            self.note(name, "bind", node)

    def visit_alias(self, node: ast.alias) -> None:
        if node.name != "*":
            name = node.name.split(".")[0] if "." in node.name else node.name
            self.note(node.asname or name, "bind", node)

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> None:
        for name in node.names:
            self.scope.declared[name] = node
            self.note(name, "declare", node)

    def visit_FunctionDef(self, node: Function) -> None:
        name = getattr(node, "name", "")
        self.each([*getattr(node, "decorator_list", []), *node.args.defaults])
        self.each(node.args.kw_defaults)
        annotations = [parameter.annotation for parameter in parameters(node)]
        with self.generic(node):
            self.each([*annotations, getattr(node, "returns", None)], peeking=True)
            with self.inside("function", node, deferred=name != TIMED):
                for parameter in parameters(node):
                    self.note(parameter.arg, "bind", parameter)
                self.each(node.body if isinstance(node.body, list) else [node.body])
        if name not in ("", TIMED):
            self.note(name, "bind", node)

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self.each(node.decorator_list)
        with self.generic(node):
            self.each([*node.bases, *node.keywords])
            with self.inside("class", node):
                self.each(node.body)
        self.note(node.name, "bind", node)

    def visit_TypeAlias(self, node: Any) -> None:
        with self.generic(node):
            self.each([node.value], peeking=True)
        self.visit(node.name)

    def visit_ListComp(self, node: Any) -> None:
        first = node.generators[0]
        self.visit(first.iter)
        with self.inside("comprehension", node):
            for loop in node.generators:
                self.each([None if loop is first else loop.iter, loop.target, *loop.ifs])
            self.each(getattr(node, part, None) for part in ("key", "value", "elt"))

    visit_AsyncFor = visit_For
    visit_Nonlocal = visit_Global
    visit_MatchStar = visit_MatchMapping = visit_MatchAs
    visit_AsyncFunctionDef = visit_Lambda = visit_FunctionDef
    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp
