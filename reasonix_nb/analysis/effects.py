"""The effects of a statement, and the analysis that finds what it mutates."""

import ast
from dataclasses import dataclass, field

from reasonix_nb.analysis import calls
from reasonix_nb.analysis.calls import Call
from reasonix_nb.analysis.scopes import Mention, parameters


@dataclass(slots=True)
class Effects:
    """The globals that some code reads, binds and mutates, and the calls that it makes."""

    reads: dict[str, int] = field(default_factory=dict)
    """Each global that must exist beforehand, with the line that first needs it."""
    optional_reads: set[str] = field(default_factory=set)
    """Globals that are read if they exist, and may be undefined."""
    certain_reads: set[str] = field(default_factory=set)
    """The reads that no branch, early return or inner function lets it leave out."""
    binds: dict[str, int] = field(default_factory=dict)
    assigns_into: set[str] = field(default_factory=set)
    mutates: set[str] = field(default_factory=set)
    """Mutated by a method call. Ignored for a module, where such a call is a plain function."""
    calls: list[Call] = field(default_factory=list)


@dataclass(slots=True)
class Step:
    """The analysis of one top-level statement."""

    line: int
    digest: int
    """Equal for statements that differ only in layout and comments."""
    now: Effects = field(default_factory=Effects)
    later: Effects = field(default_factory=Effects)
    """What the functions in it do when they are called."""
    callables: dict[str, bool] = field(default_factory=dict)
    """The functions and classes that it defines, and whether each is a class."""
    mutated_arguments: set[tuple[str, int | str]] = field(default_factory=set)
    """Pairs of a function and a position or keyword. A method's `self` is at 0."""
    deletes: set[str] = field(default_factory=set)
    imports: dict[str, str] = field(default_factory=dict)
    source: tuple[str, bool] = ("", False)
    """("a", False) for `b = a`, and ("a", True) for `b = a()`."""
    mentioned: set[str] = field(default_factory=set)
    """Every global that it reads anywhere, even after binding it."""
    may_define: set[str] = field(default_factory=set)
    """Names that may exist from here on, although no binding shows it."""


class MutationFinder:
    """Finds the calls in a statement, and the variables and arguments that it mutates."""

    def __init__(self, step: Step, found: list[Mention]) -> None:
        self.step = step
        self.by_node = {mention.node: mention for mention in found}
        self.loop_sources: dict[str, list[ast.Name]] = {}

    def scan(self, nodes: list[ast.AST], displayed: ast.stmt | None) -> None:
        discarded = set()
        for node in nodes:
            match node:
                case ast.Expr(value) if node is not displayed:
                    discarded.add(value)
                case ast.For(target, source):
                    self.record_loop(target, source)
                case ast.AugAssign(ast.Name() as target):
                    self.record_mutation(target, by_call=False)
                case ast.Attribute() | ast.Subscript() if not isinstance(node.ctx, ast.Load):
                    self.record_mutation(node, by_call=False)
                case ast.Call():
                    self.record_call(node)
                    for mutated in calls.mutated_by(node, node in discarded):
                        self.record_mutation(mutated, by_call=True)

    def record_loop(self, target: ast.expr, source: ast.expr) -> None:
        """In `for row in rows`, mutating `row` mutates `rows`."""
        match source:
            case ast.Call(ast.Name("enumerate" | "zip" | "reversed" | "sorted"), sources):
                pass
            case ast.Call(ast.Attribute(mapping, "values" | "items")):
                sources = [mapping]
            case _:
                sources = list(getattr(source, "elts", [source]))
        for name in ast.walk(target):
            if isinstance(name, ast.Name):
                self.loop_sources[name.id] = [*filter(None, map(calls.base_variable, sources))]

    def record_call(self, node: ast.Call) -> None:
        arguments: dict[int | str, str] = {n: self.global_name(a) for n, a in enumerate(node.args)}
        for keyword in node.keywords:
            if getattr(keyword.value, "value", True) is not None:
                arguments[keyword.arg or "**"] = self.global_name(keyword.value)
        first = next((self.by_node[n] for n in ast.walk(node.func) if n in self.by_node), None)
        effects = self.step.later if first and first.scope.deferred else self.step.now
        path = calls.path_of(node.func)
        effects.calls.append(
            Call(node.lineno, path, arguments, calls.keyword_is_true(node, "shuffle"))
        )

    def global_name(self, node: ast.expr) -> str:
        mention = self.by_node.get(calls.base_variable(node))
        return mention.name if mention and mention.is_global else ""

    def record_mutation(self, node: ast.expr, by_call: bool) -> None:
        if not (variable := calls.base_variable(node)):
            return
        for mutated in [variable, *self.loop_sources.get(variable.id, [])]:
            mention = self.by_node[mutated]
            owner = mention.owner()
            if owner.parent is None:
                effects = self.step.later if mention.scope.deferred else self.step.now
                (effects.mutates if by_call else effects.assigns_into).add(mention.name)
            elif isinstance(owner.node, (ast.FunctionDef, ast.AsyncFunctionDef)):
                names = [parameter.arg for parameter in parameters(owner.node)]
                if mention.name in names:
                    keys = mention.name, names.index(mention.name)
                    self.step.mutated_arguments |= {(owner.node.name, key) for key in keys}
