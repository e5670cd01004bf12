"""A program written for Anthropic's MCP connector. Only its environment knows of Waybill."""

import sys

import anthropic

mode, url = sys.argv[1:]
client = anthropic.Anthropic()
messages = []
request = {
    "model": "claude-sonnet-5-6",
    "max_tokens": 1024,
    "betas": ["mcp-client-2026-09-15"],
    "mcp_servers": [{"type": "url", "name": "crm", "url": url}],
    "tools": [
        {"type": "mcp_toolset", "mcp_server_name": "crm"},
        {"name": "weather", "input_schema": {"type": "object"}},
    ],
    "messages": messages,
}


def say(content):
    messages.append({"role": "user", "content": content})
    if mode == "stream":
        with client.beta.messages.stream(**request) as stream:
            reply = stream.get_final_message()
    else:
        reply = client.beta.messages.create(**request)
    messages.append({"role": "assistant", "content": reply.content})
    print(reply.stop_reason, *(b.text if b.type == "text" else b.type for b in reply.content))
    return reply.content[-1]


say("First.")
call = say("Second.")
say([{"type": "tool_result", "tool_use_id": call.id, "content": "sunny"}])
try:
    client.beta.messages.create(**{**request, "mcp_servers": []})
except anthropic.APIStatusError as error:
    print(type(error).__name__, error.body["error"]["type"])
