"""One Python SDK client, driven line by line as client.mjs is.

Usage: python client.py auto|legacy (URL | COMMAND ARG...)
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def call(client, request):
    try:
        result = await client.call_tool(request["name"], request["arguments"])
    except Exception as error:
        return {"error": repr(error)}
    return {"text": "\n".join(block.text for block in result.content), "isError": bool(result.is_error)}


async def main(mode, target, *args):
    if not target.startswith("http"):
        target = StdioServerParameters(command=target, args=list(args), env=dict(os.environ))
    async with Client(target, mode=mode) as client:
        await client.list_tools()
        while line := await asyncio.to_thread(sys.stdin.readline):
            print(json.dumps(await call(client, json.loads(line))), flush=True)


asyncio.run(main(*sys.argv[1:]))
