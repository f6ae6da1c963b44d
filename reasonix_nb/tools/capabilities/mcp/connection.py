"""One running MCP server, reached through the official SDK on a thread of its own."""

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
from reasonix_nb.tools.capabilities.mcp.config import Launch

T = TypeVar("T")

_MOST_TOOLS = 1000
_LAST_WORDS = 1500

# Or the SDK's tracebacks would be printed under whichever cell is running.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class Connection:
    def __init__(self, name: str, launch: Launch, seconds: float) -> None:
        self.name, self.launch = name, launch
        self.tools: dict[str, Tool] = {}
        self._open = ExitStack()
        self._log = self._open.enter_context(tempfile.TemporaryFile("a+", errors="replace"))  # noqa: SIM115
        self._portal = self._open.enter_context(start_blocking_portal())
        ready: Future[Client] = Future()
        self._life = self._portal.start_task_soon(self._live, ready)
        self._open.callback(self._life.cancel)
        try:
            self._client = self._result(ready, seconds)
            self.list_tools(seconds)
        except BaseException:
            self.close()
            raise

    @property
    def is_alive(self) -> bool:
        return not self._life.done()

    def list_tools(self, seconds: float) -> None:
        async def every_page() -> dict[str, Tool]:
            tools: list[Tool] = []
            cursor = None
            while len(tools) < _MOST_TOOLS:
                page = await self._client.list_tools(cursor=cursor, cache_mode="bypass")
                tools += page.tools
                if not (cursor := page.next_cursor):
                    break
            return {tool.name: tool for tool in tools}

        self.tools = self._ask(every_page, seconds)

    def call(self, tool: str, arguments: Json, seconds: float) -> CallToolResult:
        return self._ask(lambda: self._client.call_tool(tool, arguments), seconds)

    def close(self) -> None:
        self._open.close()

    async def _live(self, ready: "Future[Client]") -> None:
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

    def _ask(self, request: Callable[[], Awaitable[T]], seconds: float) -> T:
        answer = self._portal.start_task_soon(request)
        try:
            return self._result(answer, seconds)
        finally:
            answer.cancel()

    def _result(self, answer: "Future[T]", seconds: float) -> T:
        either: list[Future[Any]] = [answer, self._life]
        if not wait(either, seconds, FIRST_COMPLETED).done:
            raise self._lost(f"gave no answer in {seconds:g} s (`mcp_timeout`), and was closed")
        error = (answer if answer.done() else self._life).exception()
        if answer.done() and not error:
            return answer.result()
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self.is_alive and isinstance(error, MCPError) and error.code != CONNECTION_CLOSED:
            raise ReasonixError(f"The MCP server `{self.name}` answered: {error}")
        raise self._lost(f"failed: {str(error) or type(error).__name__}")

    def _lost(self, problem: str) -> ReasonixError:
        self._log.seek(max(self._log.seek(0, 2) - 8 * _LAST_WORDS, 0))
        # Whole lines only, as half a secret would not be masked.
        said = self._log.read()
        said = said[-_LAST_WORDS:].partition("\n")[2] if len(said) > _LAST_WORDS else said
        self.close()
        return ReasonixError(
            f"The MCP server `{self.name}` {problem}. The next use starts afresh.\n{said}".strip()
        )
