"""The record of what a statement does, and the search for what it changes in place."""

import ast
from dataclasses import dataclass, field

from reasonix_nb.analysis import calls
from reasonix_nb.analysis.calls import Call
from reasonix_nb.analysis.scopes import Mention, parameters


@dataclass(slots=True)
class Effects:
    reads: dict[str, int] = field(default_factory=dict)
    """Each global that must exist beforehand, with the line that first needs it."""
    peeks: set[str] = field(default_factory=set)
    """Globals that matter if they exist."""
    binds: dict[str, int] = field(default_factory=dict)
    assigns_into: set[str] = field(default_factory=set)
    mutates: set[str] = field(default_factory=set)
    """Changed by a call. On a module, such a call is only a function with the same name."""
    calls: list[Call] = field(default_factory=list)


@dataclass(slots=True)
class Step:
    line: int
    digest: int
    """Equal for statements that differ only in layout and comments."""
    now: Effects = field(default_factory=Effects)
    later: Effects = field(default_factory=Effects)
    """What the functions in it do when they are called."""
    callables: dict[str, bool] = field(default_factory=dict)
    """The functions and classes that it defines, and whether each is a class."""
    changed_arguments: set[tuple[str, int | str]] = field(default_factory=set)
    """Pairs of a function and a position or keyword. A method's `self` is at 0."""
    deletes: set[str] = field(default_factory=set)
    imports: dict[str, str] = field(default_factory=dict)
    source: tuple[str, bool] = ("", False)
    """`a` for `b = a`, or for `b = a()` with True."""
    mentioned: set[str] = field(default_factory=set)
    """Every global that it reads anywhere, even after binding it."""


class Changes:
    """Finds the calls in a statement, and the variables and arguments that it changes in place."""

    def __init__(self, step: Step, found: list[Mention]) -> None:
        self.step = step
        self.mention = {mention.node: mention for mention in found}
        self.drawn_from: dict[str, list[ast.Name]] = {}

    def read(self, nodes: list[ast.AST], shown: ast.stmt | None) -> None:
        discarded = set()
        for node in nodes:
            match node:
                case ast.Expr(value) if node is not shown:
                    discarded.add(value)
                case ast.For(target, source):
                    self.note_loop(target, source)
                case ast.AugAssign(ast.Name() as target):
                    self.change(target, by_call=False)
                case ast.Attribute() | ast.Subscript() if not isinstance(node.ctx, ast.Load):
                    self.change(node, by_call=False)
                case ast.Call():
                    self.note_call(node)
                    for changed in calls.changed_by(node, node in discarded):
                        self.change(changed, by_call=True)

    def note_loop(self, target: ast.expr, source: ast.expr) -> None:
        """In `for row in rows`, to change `row` is to change `rows`."""
        match source:
            case ast.Call(ast.Name("enumerate" | "zip" | "reversed" | "sorted"), sources):
                pass
            case ast.Call(ast.Attribute(holder, "values" | "items")):
                sources = [holder]
            case _:
                sources = list(getattr(source, "elts", [source]))
        for name in ast.walk(target):
            if isinstance(name, ast.Name):
                self.drawn_from[name.id] = [*filter(None, map(calls.root, sources))]

    def note_call(self, node: ast.Call) -> None:
        arguments: dict[int | str, str] = {n: self.name(a) for n, a in enumerate(node.args)}
        for keyword in node.keywords:
            if getattr(keyword.value, "value", True) is not None:
                arguments[keyword.arg or "**"] = self.name(keyword.value)
        first = next((self.mention[n] for n in ast.walk(node.func) if n in self.mention), None)
        effects = self.step.later if first and first.scope.deferred else self.step.now
        path = calls.path_of(node.func)
        effects.calls.append(Call(node.lineno, path, arguments, calls.is_true(node, "shuffle")))

    def name(self, node: ast.expr) -> str:
        mention = self.mention.get(calls.root(node))
        return mention.name if mention and mention.is_global else ""

    def change(self, node: ast.expr, by_call: bool) -> None:
        if not (variable := calls.root(node)):
            return
        for changed in [variable, *self.drawn_from.get(variable.id, [])]:
            mention = self.mention[changed]
            owner = mention.owner()
            if owner.parent is None:
                effects = self.step.later if mention.scope.deferred else self.step.now
                (effects.mutates if by_call else effects.assigns_into).add(mention.name)
            elif isinstance(owner.node, (ast.FunctionDef, ast.AsyncFunctionDef)):
                names = [parameter.arg for parameter in parameters(owner.node)]
                if mention.name in names:
                    keys = mention.name, names.index(mention.name)
                    self.step.changed_arguments |= {(owner.node.name, key) for key in keys}
