"""The connection to an MCP server, through the official SDK."""

import logging
import tempfile
from collections.abc import Awaitable, Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AsyncExitStack, ExitStack
from typing import Any, TypeVar

import anyio
import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CONNECTION_CLOSED, CallToolResult, Tool

from reasonix_nb.errors import ReasonixError
from reasonix_nb.llm.messages import Json
from reasonix_nb.tools.capabilities.mcp.config import ServerConfig

T = TypeVar("T")

_MAX_TOOLS = 1000
_STDERR_TAIL_CHARS = 1500

# Otherwise the SDK's tracebacks would be printed under whichever cell is running.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class Connection:
    """A blocking client for one MCP server. The SDK runs on a separate thread."""

    def __init__(self, name: str, launch: ServerConfig, seconds: float) -> None:
        self.name, self.launch = name, launch
        self.tools: dict[str, Tool] = {}
        self._resources = ExitStack()
        self._log = self._resources.enter_context(tempfile.TemporaryFile("a+", errors="replace"))  # noqa: SIM115
        self._portal = self._resources.enter_context(start_blocking_portal())
        ready: Future[Client] = Future()
        self._session_task = self._portal.start_task_soon(self._run_session, ready)
        self._resources.callback(self._session_task.cancel)
        try:
            self._client = self._result(ready, seconds)
            self.list_tools(seconds)
        except BaseException:
            self.close()
            raise

    @property
    def is_alive(self) -> bool:
        return not self._session_task.done()

    def list_tools(self, seconds: float) -> None:
        async def fetch_all_pages() -> dict[str, Tool]:
            tools: list[Tool] = []
            cursor = None
            while len(tools) < _MAX_TOOLS:
                page = await self._client.list_tools(cursor=cursor, cache_mode="bypass")
                tools += page.tools
                if not (cursor := page.next_cursor):
                    break
            return {tool.name: tool for tool in tools}

        self.tools = self._request(fetch_all_pages, seconds)

    def call(self, tool: str, arguments: Json, seconds: float) -> CallToolResult:
        return self._request(lambda: self._client.call_tool(tool, arguments), seconds)

    def close(self) -> None:
        self._resources.close()

    async def _run_session(self, ready: "Future[Client]") -> None:
        launch = self.launch
        async with AsyncExitStack() as stack:
            if launch.url:
                http = httpx2.AsyncClient(headers=launch.headers, timeout=None)
                await stack.enter_async_context(http)
                transport = streamable_http_client(launch.url, http_client=http)
            else:
                parameters = StdioServerParameters(
                    command=launch.command, args=list(launch.args), env=launch.env, cwd=launch.cwd
                )
                transport = stdio_client(parameters, self._log)
            client = Client(transport, validate_tool_results=False)
            ready.set_result(await stack.enter_async_context(client))
            await anyio.sleep_forever()

    def _request(self, request: Callable[[], Awaitable[T]], seconds: float) -> T:
        future = self._portal.start_task_soon(request)
        try:
            return self._result(future, seconds)
        finally:
            future.cancel()

    def _result(self, future: "Future[T]", seconds: float) -> T:
        futures: list[Future[Any]] = [future, self._session_task]
        if not wait(futures, seconds, FIRST_COMPLETED).done:
            raise self._close_with_error(
                f"gave no answer in {seconds:g} s (`mcp_timeout`), and was closed"
            )
        error = (future if future.done() else self._session_task).exception()
        if future.done() and not error:
            return future.result()
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self.is_alive and isinstance(error, MCPError) and error.code != CONNECTION_CLOSED:
            raise ReasonixError(f"The MCP server `{self.name}` answered: {error}")
        raise self._close_with_error(f"failed: {str(error) or type(error).__name__}")

    def _close_with_error(self, problem: str) -> ReasonixError:
        self._log.seek(max(self._log.seek(0, 2) - 8 * _STDERR_TAIL_CHARS, 0))
        # Whole lines only, as half a secret would not be masked.
        stderr = self._log.read()
        stderr = (
            stderr[-_STDERR_TAIL_CHARS:].partition("\n")[2]
            if len(stderr) > _STDERR_TAIL_CHARS
            else stderr
        )
        self.close()
        return ReasonixError(
            f"The MCP server `{self.name}` {problem}. The next use starts afresh.\n{stderr}".strip()
        )
