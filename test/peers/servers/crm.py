"""A server with 85 tools, on the Python SDK.

It is served at /{era}/{sessions}/{replies}/mcp, where era is modern or legacy,
sessions is stateful or stateless, and replies is json or sse. The token may come as
a bearer header, as ?token=, or as a first segment of the path.
"""

import os
import socket
from contextlib import AsyncExitStack
from itertools import product

import anyio
import uvicorn
from mcp.server.mcpserver import MCPServer
from starlette.requests import Request
from starlette.responses import PlainTextResponse

TOKEN = os.environ["CRM_TOKEN"]


def new_server() -> MCPServer:
    server = MCPServer("crm", log_level="WARNING")

    def lookup(table: int):
        def tool(key: int) -> str:
            return f"row {key} of table {table}"

        return tool

    for table in range(85):
        server.add_tool(lookup(table), name=f"lookup_{table}", description=f"Looks up a row of table {table}.")
    return server


servers = {kind: new_server() for kind in product(("stateful", "stateless"), ("json", "sse"))}
apps = {
    (sessions, replies): server.streamable_http_app(stateless_http=sessions == "stateless", json_response=replies == "json")
    for (sessions, replies), server in servers.items()
}


async def front(scope, receive, send):
    request = Request(scope)
    *prefix, era, sessions, replies, _ = scope["path"].split("/")
    offered = (prefix[-1], request.query_params.get("token"), request.headers.get("authorization", "").removeprefix("Bearer "))
    if TOKEN not in offered:
        app = PlainTextResponse("no token", 401)
    elif era == "legacy" and request.headers.get("mcp-protocol-version", "") >= "2026":
        app = PlainTextResponse("Bad Request: Unsupported protocol version", 400)
    else:
        app = apps[sessions, replies]
    await app({**scope, "path": "/mcp"}, receive, send)


async def main():
    listener = socket.create_server(("127.0.0.1", 0))
    async with AsyncExitStack() as stack:
        for server in servers.values():
            await stack.enter_async_context(server.session_manager.run())
        print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        await uvicorn.Server(uvicorn.Config(front, lifespan="off", log_level="warning")).serve([listener])


anyio.run(main)
