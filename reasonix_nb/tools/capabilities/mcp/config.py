"""MCP server configuration from the user and the project, and which project servers are trusted."""

import hashlib
import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, structs

from reasonix_nb.errors import ReasonixError
from reasonix_nb.hosts.environment import without_our_keys
from reasonix_nb.storage import private_folder, write_private
from reasonix_nb.tools.capabilities.files.text import read_text
from reasonix_nb.tools.capabilities.project import Project
from reasonix_nb.tools.capabilities.registry import BUILT_IN

_VERSION = 1
_MAX_SERVERS = 50
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class ServerConfig(Struct, frozen=True, omit_defaults=True):
    """One entry of `mcpServers`."""

    type: str = ""
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    description: str = ""
    disabled: bool = False

    @property
    def target(self) -> str:
        return self.url or shlex.join([self.command, *self.args])

    def details(self) -> tuple[str, ...]:
        """Everything that the user is asked to approve. Variables are shown unexpanded."""
        lines = [self.target, *([f"in {self.cwd}"] if self.command else [])]
        lines += [f"{name}={shlex.quote(value)}" for name, value in self.env.items()]
        return ("\n".join(lines + [f"{name}: {value}" for name, value in self.headers.items()]),)


class Server(NamedTuple):
    """A configured MCP server, and whether the project or the user defined it."""

    name: str
    launch: ServerConfig
    from_project: bool


def servers(project: Project) -> tuple[dict[str, Server], list[str]]:
    """The valid servers, and errors for the rest. A project cannot override a user's server."""
    found: dict[str, Server] = {}
    problems = []
    for path, from_project in zip(project.server_files(), (False, True), strict=True):
        try:
            entries = _entries(project.inside(path) if from_project else path)
        except ReasonixError as error:
            problems.append(str(error))
            continue
        # In the project's folder, `python -m x` or `npx x` would run the project's own x.
        folder = project.root if from_project else project.home
        for name, entry in list(entries.items())[:_MAX_SERVERS]:
            try:
                launch = checked(name, msgspec.convert(entry, ServerConfig))
            except (ReasonixError, ValueError) as error:
                problems.append(f"The server `{name[:64]}` in {path} is left out: {error}")
                continue
            if not launch.disabled:
                launch = structs.replace(launch, cwd=str(folder / launch.cwd))
                found.setdefault(name, Server(name, launch, from_project))
    return found, problems


def checked(name: str, launch: ServerConfig) -> ServerConfig:
    if not re.fullmatch(r"[\w-]{1,64}", name) or name in (*BUILT_IN, "help"):
        raise ReasonixError("A server needs a name of its own, of letters, digits and hyphens.")
    if bool(launch.command) == bool(launch.url) or launch.type == "sse":
        raise ReasonixError("A server has either a `command` or a streamable HTTP `url`.")
    return launch


def expanded(project: Project, launch: ServerConfig) -> ServerConfig:
    """Expand each ${NAME}. Reasonix's own API keys are not available."""
    variables = without_our_keys(project.settings)

    def value(match: re.Match[str]) -> str:
        if (found := variables.get(match[1]) or match[2]) is None:
            raise ReasonixError(f"The server needs ${match[1]}, which is unset or Reasonix's key.")
        return found

    def expand(item: Any) -> Any:
        if isinstance(item, Mapping):
            return {key: expand(each) for key, each in item.items()}
        if isinstance(item, tuple):
            return tuple(map(expand, item))
        return _VARIABLE.sub(value, item) if isinstance(item, str) else item

    return ServerConfig(*expand(structs.astuple(structs.replace(launch, description=""))))


def is_trusted(project: Project, server: Server) -> bool:
    if not server.from_project:
        return True
    record = _trust_record(project, server)
    return record.exists() and record.read_bytes() == _fingerprint(project, server)


def trust(project: Project, server: Server) -> None:
    write_private(_trust_record(project, server), _fingerprint(project, server))


def distrust(project: Project, server: Server) -> None:
    _trust_record(project, server).unlink(missing_ok=True)


def store(project: Project, name: str, launch: ServerConfig | None) -> None:
    """Add a server to the user's config file, or remove it if `launch` is None."""
    from filelock import FileLock

    path = project.server_files()[0]
    with FileLock(private_folder(project.home) / "mcp.lock"):
        entries = {key: each for key, each in _entries(path).items() if key != name}
        entries |= {name: launch} if launch else {}
        data = msgspec.json.encode({"version": _VERSION, "mcpServers": entries})
        write_private(path, msgspec.json.format(data))


def _trust_record(project: Project, server: Server) -> Path:
    return project.home / "trusted" / _sha256([str(project.root), server.name])[:32]


def _fingerprint(project: Project, server: Server) -> bytes:
    exact = structs.astuple(expanded(project, server.launch))
    return f"{_VERSION} {_sha256(exact)}".encode()


def _sha256(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _entries(path: Path) -> dict[str, Any]:
    try:
        if not path.is_file():
            return {}
        document = msgspec.json.decode(read_text(path).content, type=dict[str, Any])
        return msgspec.convert(document.get("mcpServers", {}), dict[str, Any])
    except (OSError, ValueError, RecursionError) as error:
        raise ReasonixError(f"Cannot read the MCP servers in {path}: {error}") from None
