"""The `reasonix-nb` command. Each subcommand imports what it needs, so that the rest start fast."""

import io
import json
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

import click

from reasonix_nb.errors import ReasonixError

if TYPE_CHECKING:
    from reasonix_nb.agent.agent import Agent

Command = TypeVar("Command", bound=Callable[..., Any])

_EXIT_BY_STATUS = {"answered": 0, "skipped": 0, "unapproved": 4}
_EXIT_BY_VERDICT = {"same": 0, "changed": 1, "unchecked": 3}
_MOST_PIPED = 1_000_000
_NOTEBOOK = click.Path(exists=True, dir_okay=False, path_type=Path)


class _Group(click.Group):
    def invoke(self, context: click.Context) -> Any:
        from reasonix_nb.llm.failures import ServiceError

        for stream in (sys.stdout, sys.stderr):
            # Redirected on Windows, a stream has the locale's code page, which lacks most signs.
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(context)
        except ReasonixError as error:
            click.echo(f"Error: {_visible(str(error))}", err=True)
            # 1 would read as the verdict "changed", so anything wrong with the input is misuse.
            context.exit(1 if isinstance(error, ServiceError) else 2)
        except KeyboardInterrupt:
            context.exit(130)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="reasonix-nb")
def main() -> None:
    """A DeepSeek agent for Jupyter notebooks."""


def _earlier(command: Command) -> Command:
    text = "Pass over runs for which this would change nothing."
    return click.option("--earlier", is_flag=True, help=text)(command)


def _allow_unprotected(command: Command) -> Command:
    text = "Verify even where the files or the network cannot be shielded from the runs."
    return click.option("--allow-unprotected", is_flag=True, help=text)(command)


@main.command()
@click.argument("notebooks", type=_NOTEBOOK, nargs=-1, required=True)
@click.option("--task", default="", help="What to do. Piped input is added to it.")
@click.option("--mode", type=click.Choice(["code", "auto", "plan", "chat", "run"]))
@click.option("--verify", is_flag=True, help="Apply edits only if the results stay the same.")
@click.option("--pro", is_flag=True, help="Use the Pro model.")
@click.option("--harvest", is_flag=True, help="Also turn the reasoning into a plan.")
@click.option("-c", "--continue", "resume", is_flag=True, help="Continue the last conversation.")
@click.option("--json", "as_json", is_flag=True, help="Print the outcome as one line of JSON.")
@click.option("--jobs", type=click.IntRange(min=1), help="How many notebooks to work on at once.")
@click.option("--budget", type=click.FloatRange(min=0), help="USD for all the notebooks together.")
@click.option("--again", is_flag=True, help="Of many notebooks, also redo those that are done.")
@_allow_unprotected
def run(notebooks: tuple[Path, ...], task: str, as_json: bool, **options: Any) -> None:
    """Carry out a task on notebook files. Exits 4 if it needed an approval that nobody gave."""
    prompt = "\n\n".join(filter(str.strip, [task, _piped()]))
    if not prompt:
        raise click.UsageError("Give a task with --task, or pipe one in.")
    if prompt.lstrip().startswith("%"):
        from reasonix_nb.commands.parser import refuse_command

        refuse_command(prompt, "`reasonix-nb --help` lists the commands that work on files.")
    options = {
        name: value for name, value in options.items() if value is not None and value is not False
    }
    if len(notebooks) > 1 or "jobs" in options or "again" in options:
        statuses = _run_many(notebooks, prompt, as_json, options)
    else:
        statuses = {_run_one(notebooks[0], prompt, as_json, options)}
    sys.exit(min({_EXIT_BY_STATUS.get(status, 1) for status in statuses} - {0}, default=0))


def _run_one(notebook: Path, prompt: str, as_json: bool, options: dict[str, Any]) -> str:
    from reasonix_nb.agent.agent import Agent
    from reasonix_nb.ui.terminal import Printer, typed_at

    how = {name: options.pop(name) for name in ("mode", "verify", "pro") if name in options}
    printer = Printer(None if as_json else sys.stdout, sys.stderr)
    approver = typed_at(printer) if sys.stdin.isatty() else None
    with Agent(notebook, approver=approver, listener=printer, **options) as agent:
        turn = agent.ask(prompt, **how)
    if as_json:
        click.echo(json.dumps({"notebook": str(notebook), **turn.summary()}))
    return turn.status


def _run_many(
    notebooks: tuple[Path, ...], prompt: str, as_json: bool, options: dict[str, Any]
) -> set[str]:
    from reasonix_nb import batch
    from reasonix_nb.events import money
    from reasonix_nb.settings import load

    rows, currency = batch.rows(notebooks, prompt, **options), load().currency
    for row in rows:
        facts = filter(None, (row.status, row.verdict, money(row.cost, currency)))
        line = f"{row.notebook}: {', '.join(facts)}\n{textwrap.indent(row.text, '    ')}".strip()
        click.echo(json.dumps(row.summary()) if as_json else _visible(line))
    return {row.status for row in rows}


@main.command()
@click.argument("notebook", type=_NOTEBOOK)
def apply(notebook: Path) -> None:
    """Apply the draft that the last run on a notebook left, or carry out its plan."""
    with _resumed(notebook) as agent:
        agent.apply()


@main.command()
@click.argument("notebook", type=_NOTEBOOK)
@_earlier
def undo(notebook: Path, earlier: bool) -> None:
    """Take back the newest run that edited or ran a notebook's cells."""
    with _resumed(notebook) as agent:
        agent.undo(earlier=earlier, all_conversations=True)


@main.command()
@click.argument("notebook", type=_NOTEBOOK)
@_earlier
def redo(notebook: Path, earlier: bool) -> None:
    """Restore what undo took back."""
    with _resumed(notebook) as agent:
        agent.redo(earlier=earlier, all_conversations=True)


def _resumed(notebook: Path) -> "Agent":
    from reasonix_nb.agent.agent import Agent
    from reasonix_nb.ui.terminal import Printer

    return Agent(notebook, resume=True, listener=Printer(sys.stdout, sys.stdout))


@main.command()
@click.argument("before", type=_NOTEBOOK)
@click.argument("after", type=_NOTEBOOK)
@click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Run both in this folder, instead of each in its own.",
)
@click.option("--all", "in_full", is_flag=True, help="List every difference and remark.")
@_allow_unprotected
def verify(
    before: Path, after: Path, folder: Path | None, in_full: bool, allow_unprotected: bool
) -> None:
    """Compare two notebooks' results. Exits 0 for same, 1 for changed, 3 for unchecked."""
    from reasonix_nb import checks
    from reasonix_nb.ui.terminal import Printer

    printer = Printer(sys.stdout, sys.stderr)
    settings: dict[str, Any] = {"allow_unprotected": True} if allow_unprotected else {}
    report = checks.verify(before, after, folder=folder, listener=printer, **settings)
    printer.show(_visible(report.text(in_full=in_full)), sys.stdout, tinted=False)
    sys.exit(_EXIT_BY_VERDICT[report.verdict])


@main.command()
@click.argument("notebook", type=_NOTEBOOK)
def lint(notebook: Path) -> None:
    """Look for hidden state, repeats and unseeded randomness. Exits 1 if any is found."""
    from reasonix_nb.checks import findings

    found = findings(notebook)
    for each in found:
        click.echo(_visible(f"cell {each.cell}, line {each.line}: {each.rule}: {each.message}"))
    click.echo("" if found else "No findings.\n", nl=False)
    sys.exit(1 if found else 0)


@main.command()
@click.option(
    "--html",
    type=click.File("w", encoding="utf-8", lazy=True),
    help="Write the dashboard to this file, as one self-contained page.",
)
def stats(html: TextIO | None) -> None:
    """Tokens and cost of every conversation."""
    from reasonix_nb.settings import load
    from reasonix_nb.store.index import every_conversation

    settings = load()
    found, problems = every_conversation(settings.folder)
    for problem in problems:
        click.echo(f"Warning: {_visible(problem)}", err=True)
    listed = [(path, each) for path, each in found if each.turns]
    if html:
        from reasonix_nb.ui.dashboard import page

        html.write(page(listed, settings.currency))
        return
    from reasonix_nb.agent import tables

    table = tables.conversations((each for _, each in listed), settings.currency)
    table = table.drop(columns=["current", "started"]).assign(notebook=[p.name for p, _ in listed])
    click.echo(_visible(table.to_string(index=False)) if listed else "No conversations yet.")


@main.command()
def doctor() -> None:
    """Say what works here, and how to get the rest. Exits 1 if something is broken."""
    from reasonix_nb.commands.doctor import bundle, examine
    from reasonix_nb.settings import load

    checks = examine(load())
    click.echo(bundle(checks)["text/plain"])
    sys.exit(any(check.state == "broken" for check in checks))


@main.command()
def login() -> None:
    """Check an API key and store it, readable by you alone."""
    from reasonix_nb.llm.login import login
    from reasonix_nb.settings import load

    if sys.stdin.isatty():
        key = click.prompt("API key", hide_input=True)
    else:
        key = _decoded(sys.stdin.buffer.readline())
    click.echo(login(load(), key))


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("lab_options", nargs=-1, type=click.UNPROCESSED)
def demo(lab_options: tuple[str, ...]) -> None:
    """Open JupyterLab on a copy of a messy analysis. Further options go to JupyterLab."""
    from reasonix_nb.lab.demo.launch import launch

    sys.exit(launch(lab_options, click.echo))


def _piped() -> str:
    if sys.stdin.isatty():
        return ""
    data = sys.stdin.buffer.read(_MOST_PIPED + 1)
    if len(data) > _MOST_PIPED:
        raise ReasonixError("The piped input is over the limit of 1 MB. Pipe in a part of it.")
    return _decoded(data)


def _decoded(piped: bytes) -> str:
    advice = "Convert it first, as with `iconv -f ENCODING -t UTF-8`."
    # UTF-16 text in Latin letters is also valid UTF-8, with every other byte zero.
    if b"\0" in piped:
        raise ReasonixError(
            f"The piped input is not UTF-8 text: it has zero bytes, as UTF-16 has. {advice}"
        )
    try:
        return piped.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = piped.count(b"\n", 0, error.start) + 1
        raise ReasonixError(
            f"The piped input is not UTF-8 text: line {line} has the byte "
            f"0x{piped[error.start]:02X}. {advice}"
        ) from None


def _visible(text: str) -> str:
    from reasonix_nb.ui.markup import visible

    return visible(text)
