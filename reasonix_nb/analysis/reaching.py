"""Where each use of one global name gets its value: the notebook's own binding, or elsewhere.

The cells are followed from the top, with the set of bindings that may hold at each point.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from reasonix_nb.analysis import magics
from reasonix_nb.analysis.branches import is_generator
from reasonix_nb.analysis.calls import path_of
from reasonix_nb.analysis.scopes import Action, Function, Scope, Walker, mentions, suppressed_by
from reasonix_nb.analysis.steps import defines_anything
from reasonix_nb.analysis.syntax import TIMEIT_FUNCTION, magic_of
from reasonix_nb.notebook.cells import Cell

Source = Literal["own", "outside", "overwritten", "undefined"]
"""`outside` is a builtin, or comes from a star import, a script or a magic. `overwritten` is the
notebook's own value, unless one of those has replaced it since."""
State = frozenset[Source]
"""Empty where the code cannot be reached."""

_USES_AT_ONCE = re.compile(
    r"sum|min|max|any|all|sorted|sort|list|tuple|set|dict|join|extend|"
    r"apply|applymap|agg|aggregate|transform|assign|pipe"
)
"""Functions that do not keep the lambda or the generator that they are given."""
_NEVER: State = frozenset()


def sources_of(
    name: str, cells: Sequence[tuple[Cell, ast.Module]], is_predefined: bool
) -> dict[ast.AST, State]:
    """For each node that reads or deletes the global `name`, where its value may come from.

    Empty if only the notebook's own code can bind it.
    """
    trees = [tree for _, tree in cells]
    nodes = (node for tree in trees for node in ast.walk(tree))
    is_bound_unseen = any(_binds_unseen(node, name) for node in nodes)
    if not (is_predefined or is_bound_unseen):
        return {}
    follower = _Follower(name, trees, is_predefined)
    if is_predefined and is_bound_unseen:
        # `del` now uncovers the builtin. After a rename it could uncover a star import's value.
        follower.deleted = frozenset(["own", "outside"])
    for cell, tree in cells:
        with follower.watching() as seen:
            for statement in tree.body:
                before, follower.statement = follower.state, statement
                follower.visit(statement)
                follower.state = follower.state or before
        if cell.is_skipped or cell.may_fail:
            follower.state = frozenset(seen)
    follower.call_the_rest()
    return dict(follower.sources)


class _Follower(Walker):
    def __init__(self, name: str, trees: Sequence[ast.Module], is_predefined: bool) -> None:
        super().__init__(ast.Module([], []))
        self.name = name
        self.globals = {
            (mention.node, mention.name, mention.action == "bind")
            for tree in trees
            for mention in mentions(tree)[0]
            if mention.is_global
        }
        self.state: State = frozenset(["outside" if is_predefined else "undefined"])
        self.deleted = self.state
        """The state after `del`."""
        self.statement: ast.AST | None = None
        self.sources: dict[ast.AST, State] = defaultdict(frozenset)
        self.definitions: dict[str, list[ast.AST]] = {}
        self.sure_functions: set[str] = set()
        """The names that can hold nothing but their definition."""
        self.methods: dict[ast.AST, list[ast.AST]] = {}
        """For every function and class met so far, the functions that a use of it can call."""
        self.kept: dict[ast.AST, None] = {}
        """Functions and generators that other code holds, and so may run at any time."""
        self.results: dict[tuple[ast.AST, State], State] = {}
        self.called: set[ast.AST] = set()
        self.callees: set[ast.AST] = set()
        self.immediate: set[ast.AST] = set()
        """The lambdas and generators that run where they stand, and never again."""
        self.jumps: dict[type[ast.AST], State] = defaultdict(frozenset)
        self.watchers: list[set[Source]] = []
        self.enclosing: list[ast.AST] = []

    # The variable

    def record(self, name: str, action: Action, node: ast.AST, scope: Scope | None = None) -> None:
        if action == "declare" or (node, name, action == "bind") not in self.globals:
            return
        if action == "bind":
            self.sure_functions.discard(name)
        else:
            self.keep_definitions(name, node)
        if name != self.name:
            return
        if action == "bind":
            self.change(frozenset(["own"]))
        else:
            self.sources[node] |= self.state
            if action == "delete":
                self.change(self.deleted)

    def change(self, state: State) -> None:
        if not self.state:
            return
        self.state = state
        for seen in self.watchers:
            seen |= state
        for function in list(self.kept):
            self.branch([], [function], run=self.call)

    def visit_alias(self, node: ast.alias) -> None:
        super().visit_alias(node)
        self.apply_hidden_bindings(node)

    def visit_Subscript(self, node: ast.Subscript | ast.Attribute) -> None:
        self.generic_visit(node)
        self.apply_hidden_bindings(node)

    def apply_hidden_bindings(self, node: ast.AST) -> None:
        names = magics.names_in(*magic) if (magic := magic_of(node)) else magics.Names()
        if self.name in names.binds - names.may_bind:
            self.change(frozenset(["outside"]))
        elif _binds_unseen(node, self.name):
            is_own = {"own", "overwritten"}
            self.change(frozenset("overwritten" if s in is_own else "outside" for s in self.state))

    # Branches

    @contextmanager
    def watching(self) -> Iterator[set[Source]]:
        """Collect every state on the way, as an exception can leave from any of them."""
        self.watchers.append(set(self.state))
        yield self.watchers[-1]
        self.watchers.pop()

    def branch(self, *branches: Iterable[ast.AST], run: Any = None) -> None:
        before, after = self.state, _NEVER
        for nodes in branches:
            self.state = before
            for node in nodes:
                (run or self.visit)(node)
            after |= self.state
        self.state = after

    def visit_branches(self, branches: Iterable[Iterable[ast.AST]]) -> None:
        self.branch(*branches)

    def visit_IfExp(self, node: ast.IfExp) -> None:
        self.visit(node.test)
        self.branch([node.body], [node.orelse])

    def visit_BoolOp(self, node: ast.BoolOp) -> None:
        self.branch(*(node.values[: n + 1] for n in range(len(node.values))))

    def visit_For(self, node: ast.For | ast.AsyncFor) -> None:
        self.immediate.add(node.iter)
        self.visit(node.iter)
        self.loop([node.target, *node.body], node.orelse, _is_not_empty(node.iter))

    def visit_While(self, node: ast.While) -> None:
        self.visit(node.test)
        self.loop([*node.body, node.test], node.orelse, _is_not_empty(node.test))

    def loop(self, body: Sequence[ast.AST], orelse: Sequence[ast.AST], runs: bool) -> None:
        outer = {kind: self.jumps.pop(kind, _NEVER) for kind in (ast.Break, ast.Continue)}
        entered, after = _NEVER, _NEVER if runs else self.state
        known = len(self.methods)
        # A function defined on one turn can be called above its definition on the next.
        while not self.state <= entered or known < len(self.methods):
            known = len(self.methods)
            entered |= self.state
            self.visit_all(body)
            self.state |= self.jumps[ast.Continue]
            after |= self.state
        broken, self.state = self.jumps[ast.Break], after
        self.jumps.update(outer.items())
        self.visit_all(orelse)
        self.state |= broken

    def visit_Return(self, node: ast.stmt) -> None:
        self.generic_visit(node)
        self.jumps[type(node)] |= self.state
        self.state = _NEVER

    def visit_Try(self, node: ast.Try | ast.TryStar) -> None:
        with self.watching() as anywhere:
            with self.watching() as in_body:
                self.visit_all(node.body)
            self.visit_all(node.orelse)
            finished, self.state = self.state, frozenset(in_body)
            self.branch(*([handler] for handler in node.handlers))
        finished |= self.state
        self.state = frozenset(anywhere)
        self.visit_all(node.finalbody)
        self.state = finished
        self.visit_all(node.finalbody)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        super().visit_ExceptHandler(node)
        if (node, self.name, True) in self.globals:
            self.change(self.deleted)

    def visit_With(self, node: ast.With) -> None:
        self.visit_all(node.items)
        with self.watching() as seen:
            self.visit_all(node.body)
        if any(suppressed_by(node)):
            self.state = frozenset(seen)

    # Functions

    def visit_FunctionDef(self, node: Function) -> None:
        decorators = getattr(node, "decorator_list", [])
        self.visit_all([*decorators, node.args, getattr(node, "returns", None)])
        if node in self.immediate or getattr(node, "name", "") == TIMEIT_FUNCTION:
            self.branch([], [node], run=self.call)
        else:
            self.define(node, [node], is_kept=bool(decorators))

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self.visit_all([*node.decorator_list, *node.bases, *node.keywords])
        self.methods[node] = []
        self.enclosing.append(node)
        self.visit_all(node.body)
        self.enclosing.pop()
        self.define(node, self.methods[node], is_kept=False)

    def define(self, node: ast.AST, functions: list[ast.AST], is_kept: bool) -> None:
        self.methods[node] = functions
        name = getattr(node, "name", "")
        self.record(name, "bind", node)
        if self.enclosing and isinstance(self.enclosing[-1], ast.ClassDef):
            self.methods[self.enclosing[-1]] += functions
        elif is_kept or (node, name, True) not in self.globals:
            self.keep(functions)
        else:
            earlier = [] if node is self.statement else self.definitions.get(name, [])
            self.definitions[name] = list(dict.fromkeys([*earlier, node]))
            if node is self.statement:
                self.sure_functions.add(name)
            self.results.clear()
            self.change(self.state)

    def keep_definitions(self, name: str, use: ast.AST) -> None:
        for definition in self.definitions.get(name, []):
            if not (use in self.callees and _runs_when_called(definition)):
                self.keep(self.methods[definition])

    def keep(self, functions: Iterable[ast.AST]) -> None:
        for function in functions:
            if function not in self.kept:
                self.kept[function] = None
                self.branch([], [function], run=self.call)

    def visit_Call(self, node: ast.Call) -> None:
        arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
        if _USES_AT_ONCE.fullmatch(path_of(node.func)[-1]):
            self.immediate.update(arguments)
        self.callees.add(node.func)
        self.generic_visit(node)
        self.apply_hidden_bindings(node)
        if isinstance(node.func, ast.Name) and (node.func, node.func.id, False) in self.globals:
            definitions = filter(_runs_when_called, self.definitions.get(node.func.id, []))
            branches = [[function] for function in definitions]
            if not branches or node.func.id not in self.sure_functions:
                branches.append([])
            self.branch(*branches, run=self.call)

    def visit_ListComp(self, node: Any) -> None:
        self.immediate.add(node.generators[0].iter)
        self.visit(node.generators[0].iter)
        if isinstance(node, ast.GeneratorExp) and node not in self.immediate:
            self.keep([node])
        else:
            self.call(node)

    def call(self, node: Any) -> None:
        if (key := (node, self.state)) not in self.results:
            # A recursive call finds this entry, and ends there.
            self.results[key] = self.state
            self.called.add(node)
            returned = self.jumps.pop(ast.Return, _NEVER)
            self.enclosing.append(node)
            if hasattr(node, "generators"):
                self.loop(_comprehension_body(node), [], runs=False)
            else:
                self.visit_all(node.body if isinstance(node.body, list) else [node.body])
            self.enclosing.pop()
            self.results[key] = self.state | self.jumps[ast.Return] or key[1]
            self.jumps[ast.Return] = returned
        self.state = self.results[key]

    def call_the_rest(self) -> None:
        """A function that no cell calls refers to whatever the name holds at the end."""
        for functions in list(self.methods.values()):
            self.branch([], *([f] for f in functions if f not in self.called), run=self.call)

    visit_Attribute = visit_Subscript
    visit_AsyncFor = visit_For
    visit_TryStar = visit_Try
    visit_Break = visit_Continue = visit_Raise = visit_Return
    visit_AsyncFunctionDef = visit_Lambda = visit_FunctionDef
    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp


def _binds_unseen(node: ast.AST, name: str) -> bool:
    """Whether `node` may bind `name` in a way that a rename cannot edit."""
    names = magics.names_in(*magic) if (magic := magic_of(node)) else magics.Names()
    return name in names.binds or name in names.may_bind or defines_anything(node)


def _runs_when_called(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef) and not is_generator(node.body)


def _comprehension_body(node: Any) -> list[ast.AST]:
    first, *others = node.generators
    results = [getattr(node, part) for part in ("key", "value", "elt") if hasattr(node, part)]
    return [*first.ifs, *others, *results]


def _is_not_empty(node: ast.expr) -> bool:
    match node:
        case ast.Constant(value):
            return bool(value)
        case ast.Call(ast.Name("range"), [ast.Constant(int(stop))]):
            return stop > 0
    return any(not isinstance(item, ast.Starred) for item in getattr(node, "elts", []))
