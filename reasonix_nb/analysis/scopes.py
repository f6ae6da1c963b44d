"""Every mention of a variable in an AST, in execution order, with the scope that owns it."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from reasonix_nb.analysis.syntax import EXPANDED, TIMEIT_FUNCTION

Action = Literal["read", "optional_read", "bind", "delete", "declare"]
"""An optional read does not fail if the name is undefined."""
Kind = Literal["notebook", "function", "class", "comprehension"]
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_CATCH_NAME_ERROR = frozenset({"NameError", "Exception", "BaseException"})


@dataclass(eq=False)
class Scope:
    """A lexical scope, and the names that it binds and declares."""

    kind: Kind
    node: ast.AST
    parent: "Scope | None" = None
    deferred: bool = False
    """Whether its code runs only when a function is called."""
    bound: set[str] = field(default_factory=set)
    definitely_bound: set[str] = field(default_factory=set)
    """Names bound so far on every branch."""
    declared: dict[str, ast.Global | ast.Nonlocal] = field(default_factory=dict)


class Mention(NamedTuple):
    """One occurrence of a name in the source."""

    name: str
    action: Action
    node: Any
    scope: Scope
    definitely_bound: bool
    is_guarded: bool = False
    """Whether an undefined name is no error here."""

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
                    if self.action == "bind" or self.definitely_bound or name != self.name:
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
    walker = Walker(tree)
    walker.visit(tree)
    return walker.found, walker.scope


def parameters(function: Function) -> list[ast.arg]:
    spec = function.args
    all_parameters = [*spec.posonlyargs, *spec.args, spec.vararg, *spec.kwonlyargs, spec.kwarg]
    return [parameter for parameter in all_parameters if parameter]


def suppressed_by(node: ast.With) -> Iterator[ast.expr]:
    """The exception types in `with suppress(...)`."""
    for item in node.items:
        match item.context_expr:
            case ast.Call(ast.Name("suppress") | ast.Attribute(_, "suppress"), types):
                yield from types


def _catches_name_error(types: Iterable[ast.expr | None]) -> bool:
    return any(
        getattr(each, "id", "") in _CATCH_NAME_ERROR or each is None
        for caught in types
        for each in getattr(caught, "elts", [caught])
    )


class Walker(ast.NodeVisitor):
    """Visits names in the order in which Python evaluates them, and calls `record` for each."""

    def __init__(self, tree: ast.AST) -> None:
        self.scope = Scope("notebook", tree)
        self.found: list[Mention] = []
        self.read_action: Action = "read"

    def record(self, name: str, action: Action, node: ast.AST, scope: Scope | None = None) -> None:
        scope = scope or self.scope
        is_bound, is_guarded = name in scope.definitely_bound, self.read_action != "read"
        self.found.append(Mention(name, action, node, scope, is_bound, is_guarded))
        if action in ("bind", "delete"):
            scope.bound.add(name)
            (scope.definitely_bound.add if action == "bind" else scope.definitely_bound.discard)(
                name
            )

    def visit_all(self, nodes: Iterable[ast.AST | None], optional: bool = False) -> None:
        read_action = self.read_action
        self.read_action = "optional_read" if optional else read_action
        for node in nodes:
            if node:
                self.visit(node)
        self.read_action = read_action

    @contextmanager
    def enter_scope(self, kind: Kind, node: ast.AST, deferred: bool = False) -> Iterator[None]:
        outer = self.scope
        self.scope = Scope(kind, node, outer, deferred or outer.deferred)
        yield
        self.scope = outer

    @contextmanager
    def type_parameter_scope(self, node: ast.AST) -> Iterator[None]:
        """The scope of the `T` in `def first[T]`, if there is one."""
        variables = getattr(node, "type_params", ())
        with self.enter_scope("function", node) if variables else nullcontext():
            for variable in variables:
                self.record(variable.name, "bind", variable)
                self.visit_all(ast.iter_child_nodes(variable), optional=True)
            yield

    def visit_branches(self, branches: Iterable[Iterable[ast.AST]]) -> None:
        before, outcomes = self.scope.definitely_bound, []
        for branch in branches:
            self.scope.definitely_bound = set(before)
            self.visit_all(branch)
            outcomes.append(self.scope.definitely_bound)
        self.scope.definitely_bound = set.intersection(*outcomes)

    def visit_Constant(self, node: ast.Constant) -> None:
        pass

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Load):
            self.record(node.id, self.read_action, node)
        else:
            self.record(node.id, "bind" if isinstance(node.ctx, ast.Store) else "delete", node)

    def visit_keyword(self, node: ast.keyword) -> None:
        self.visit_all([node.value], optional=node.arg == EXPANDED)

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit_all([node.value, *node.targets])

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Name):
            self.record(node.target.id, self.read_action, node.target)
        self.visit_all([node.value, node.target])

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self.visit_all([node.annotation], optional=True)
        if node.value or self.scope.parent or not isinstance(node.target, ast.Name):
            self.visit_all([node.value, node.target])
        else:
            self.record(node.target.id, "declare", node.target)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> None:
        self.visit(node.value)
        scope = self.scope
        while scope.kind == "comprehension" and scope.parent:
            scope = scope.parent
        self.record(node.target.id, "bind", node.target, scope)

    def visit_For(self, node: ast.For | ast.AsyncFor) -> None:
        self.visit_all([node.iter, node.target, *node.body, *node.orelse])

    def visit_If(self, node: ast.If) -> None:
        self.visit(node.test)
        self.visit_branches([node.body, node.orelse])

    def visit_IfExp(self, node: ast.IfExp) -> None:
        self.visit_all([node.test, node.body, node.orelse])

    def visit_Match(self, node: ast.Match) -> None:
        self.visit(node.subject)
        self.visit_branches([[], *([case] for case in node.cases)])

    def visit_Try(self, node: ast.Try | ast.TryStar) -> None:
        self.visit_all(node.body, _catches_name_error(handler.type for handler in node.handlers))
        self.visit_branches([node.orelse, *([handler] for handler in node.handlers)])
        self.visit_all(node.finalbody)

    def visit_With(self, node: ast.With) -> None:
        self.visit_all(node.items)
        self.visit_all(node.body, _catches_name_error(suppressed_by(node)))

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        self.visit_all([node.type])
        if node.name:
            self.record(node.name, "bind", node)
        self.visit_all(node.body)

    def visit_MatchAs(self, node: ast.MatchAs | ast.MatchStar | ast.MatchMapping) -> None:
        self.generic_visit(node)
        if name := node.rest if isinstance(node, ast.MatchMapping) else node.name:
            self.record(name, "bind", node)

    def visit_alias(self, node: ast.alias) -> None:
        if node.name != "*":
            name = node.name.split(".")[0] if "." in node.name else node.name
            self.record(node.asname or name, "bind", node)

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> None:
        for name in node.names:
            self.scope.declared[name] = node
            self.record(name, "declare", node)

    def visit_FunctionDef(self, node: Function) -> None:
        name = getattr(node, "name", "")
        self.visit_all([*getattr(node, "decorator_list", []), *node.args.defaults])
        self.visit_all(node.args.kw_defaults)
        annotations = [parameter.annotation for parameter in parameters(node)]
        with self.type_parameter_scope(node):
            self.visit_all([*annotations, getattr(node, "returns", None)], optional=True)
            with self.enter_scope("function", node, deferred=name != TIMEIT_FUNCTION):
                for parameter in parameters(node):
                    self.record(parameter.arg, "bind", parameter)
                self.visit_all(node.body if isinstance(node.body, list) else [node.body])
        if name not in ("", TIMEIT_FUNCTION):
            self.record(name, "bind", node)

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self.visit_all(node.decorator_list)
        with self.type_parameter_scope(node):
            self.visit_all([*node.bases, *node.keywords])
            with self.enter_scope("class", node):
                self.visit_all(node.body)
        self.record(node.name, "bind", node)

    def visit_TypeAlias(self, node: Any) -> None:
        with self.type_parameter_scope(node):
            self.visit_all([node.value], optional=True)
        self.visit(node.name)

    def visit_ListComp(self, node: Any) -> None:
        first = node.generators[0]
        self.visit(first.iter)
        with self.enter_scope("comprehension", node):
            for loop in node.generators:
                self.visit_all([None if loop is first else loop.iter, loop.target, *loop.ifs])
            self.visit_all(getattr(node, part, None) for part in ("key", "value", "elt"))

    visit_AsyncFor = visit_For
    visit_TryStar = visit_Try
    visit_Nonlocal = visit_Global
    visit_MatchStar = visit_MatchMapping = visit_MatchAs
    visit_AsyncFunctionDef = visit_Lambda = visit_FunctionDef
    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp
