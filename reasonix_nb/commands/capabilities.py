"""The commands that manage what stands behind `use`. Each can be run twice without harm."""

import re
import shlex
import shutil
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from reasonix_nb.agent.agent import Agent
from reasonix_nb.commands.call import Call
from reasonix_nb.errors import ReasonixError
from reasonix_nb.tools.capabilities.project import Project

if TYPE_CHECKING:
    from pandas import DataFrame

    from reasonix_nb.tools.capabilities.mcp.config import Server, ServerConfig

_HOW_TO_ADD = (
    "Write `mcp add NAME [--env KEY=VALUE] COMMAND ARGUMENTS` "
    "or `mcp add NAME [--header 'Name: value'] URL`."
)


def skill(call: Call, new: str = "") -> "str | DataFrame":
    from reasonix_nb.tools.capabilities import skills

    if new:
        path, made = skills.create(_project(call.agent), new)
        return f"Wrote {path}. Fill it in." if made else f"{path} exists already."
    rows = [(*each[:-1], str(each.path)) for each in skills.discover(_project(call.agent))]
    return _table(rows, skills.Skill._fields)


def memory(call: Call, unwanted: str = "") -> "str | DataFrame":
    from reasonix_nb.tools.capabilities.memory import delete, memories

    project = _project(call.agent)
    known = {each.id: each for each in memories(project)}
    if not unwanted:
        rows = [(m.id, "project" if m.project else "everywhere", m.text) for m in known.values()]
        return _table(rows, ("id", "scope", "text"))
    if unwanted not in known:
        return f"There is no memory {unwanted}. `%reasonix memory list` shows them."
    delete(project, known[unwanted])
    return f"Forgot: {known[unwanted].text}"


def mcp(call: Call, action: str = "", rest: str = "") -> "str | DataFrame":
    from reasonix_nb.tools.capabilities.mcp import config

    agent, project = call.agent, _project(call.agent)
    servers, problems = config.servers(project)
    if action == "add":
        return _add(agent, project, servers, rest)
    if action == "remove":
        return _remove(agent, project, servers[rest]) if rest in servers else f"No server `{rest}`."
    mask = agent.conversation.redactor.mask
    rows = [
        (
            server.name,
            "project" if server.from_project else "user",
            _status(agent, project, server),
            mask(server.launch.target),
        )
        for server in servers.values()
    ]
    rows += [("", "", "left out", problem) for problem in problems]
    return _table(rows, ("name", "scope", "status", "server"))


def _add(agent: Agent, project: Project, servers: "dict[str, Server]", line: str) -> str:
    from reasonix_nb.tools.capabilities.mcp import config

    name, _, rest = line.partition(" ")
    launch = config.checked(name, _launch(rest, project))
    own = servers[name].launch if name in servers and not servers[name].from_project else None
    if own and own.details() == launch.details():
        return f"The MCP server `{name}` is added already."
    # The cell may have come with someone else's notebook, and Run All reads nothing.
    question = f"{'Replace' if own else 'Add'} the MCP server `{name}`, for all your notebooks?"
    if not agent.confirm(question, *launch.details()):
        return f"Not added: it needs your confirmation. Or write it in {project.server_files()[0]}."
    config.store(project, name, launch)
    return f"Added the MCP server `{name}`. It starts when the model first uses it."


def _launch(line: str, project: Project) -> "ServerConfig":
    from reasonix_nb.tools.capabilities.mcp.config import ServerConfig

    lexer = shlex.shlex(line, posix=True)
    # Backslashes are kept, for Windows paths.
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    options: dict[str, dict[str, str]] = {"--env": {}, "--header": {}}
    try:
        words = list(lexer)
        while words[0] in options:
            key, value = re.split("=" if words[0] == "--env" else ": ?", words[1], maxsplit=1)
            options[words[0]][key], words = value, words[2:]
        first, *arguments = words[words[0] == "--" :]
    except (ValueError, IndexError):
        raise ReasonixError(_HOW_TO_ADD) from None
    is_url = first.startswith(("http://", "https://"))
    if first.startswith("-") or (arguments or options["--env"] if is_url else options["--header"]):
        raise ReasonixError(_HOW_TO_ADD)
    if is_url:
        return ServerConfig(url=first, headers=options["--header"])
    if not (shutil.which(first) or shutil.which(project.root / first) or "${" in first):
        raise ReasonixError(f"There is no program `{first}`. {_HOW_TO_ADD}")
    return ServerConfig(
        command=first, args=tuple(arguments), env=options["--env"], cwd=str(project.root)
    )


def _remove(agent: Agent, project: Project, server: "Server") -> str:
    from reasonix_nb.tools.capabilities.mcp import config
    from reasonix_nb.tools.capabilities.mcp.servers import Connections

    agent.capabilities.kept(Connections).end(server.name)
    if server.from_project:
        config.distrust(project, server)
        return f"`{server.name}` is stopped and not trusted. To drop it, edit .mcp.json."
    config.store(project, server.name, None)
    return f"Removed the MCP server `{server.name}`."


def _status(agent: Agent, project: Project, server: "Server") -> str:
    from reasonix_nb.tools.capabilities.mcp import config
    from reasonix_nb.tools.capabilities.mcp.servers import Connections

    try:
        config.expanded(project, server.launch)
    except ReasonixError as error:
        return str(error)
    if not config.is_trusted(project, server):
        return "not trusted"
    running = agent.capabilities.kept(Connections).is_running(server.name)
    return "running" if running else "not started"


def _project(agent: Agent) -> Project:
    return Project(agent.notebook, agent.settings)


def _table(rows: Iterable[Sequence[object]], columns: Sequence[str]) -> "DataFrame":
    from pandas import DataFrame

    return DataFrame(list(rows), columns=list(columns))
