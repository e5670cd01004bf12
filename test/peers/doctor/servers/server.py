"""A healthy server on the Python SDK or on FastMCP. Usage: server.py LIBRARY MODE [PORT]"""

import sys

from pydantic import BaseModel

library, mode, *port = sys.argv[1:]

if library == "fastmcp":
    from fastmcp import FastMCP as Server
else:
    from mcp.server.mcpserver import MCPServer as Server
from mcp.types import ToolAnnotations

server = Server(library)


class Place(BaseModel):
    city: str
    tags: list[str] = []


@server.tool(annotations=ToolAnnotations(readOnlyHint=True))
def status() -> str:
    return "ok"


@server.tool()
def visit(place: Place, days: int | None = None) -> Place:
    return place


# FastMCP's banner would ask PyPI for a newer version.
options = {"show_banner": False} if library == "fastmcp" else {}
if mode != "stdio":
    options |= {"host": "127.0.0.1", "port": int(port[0])}
if mode not in ("stdio", "sse"):
    options |= {"json_response": mode == "json", "stateless_http": mode == "stateless"}
server.run(mode if mode in ("stdio", "sse") else "streamable-http", **options)
