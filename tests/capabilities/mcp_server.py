"""A real MCP server: over stdio, or with a port as its argument over streamable HTTP."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

server = MCPServer("practice", log_level="ERROR")


class Range(BaseModel):
    low: int
    high: int


class Filter(BaseModel):
    years: Range


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def about() -> str:
    return json.dumps({"pid": os.getpid(), "cwd": str(Path.cwd()), "env": dict(os.environ)})


@server.tool()
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers[name]


@server.tool()
def deep(where: Filter) -> int:
    return where.years.high - where.years.low


@server.tool()
def odd(text: Annotated[str, Field(json_schema_extra={"required": True})]) -> str:
    return text.upper()


@server.tool()
async def hang() -> str:
    await anyio.sleep_forever()


@server.tool()
def die() -> str:
    print("out of memory", file=sys.stderr, flush=True)
    os._exit(3)


if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
