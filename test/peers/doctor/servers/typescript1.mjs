// A healthy server on the TypeScript SDK 1.x. Usage: typescript1.mjs MODE [PORT]
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

const [mode, port] = process.argv.slice(2);
const sessions = new Map();

async function serve(transport) {
  const server = new McpServer({ name: "typescript1", version: "1" });
  const done = () => ({ content: [{ type: "text", text: "ok" }] });
  server.registerTool("status", { annotations: { readOnlyHint: true } }, done);
  server.registerTool("tag", { inputSchema: { tags: z.array(z.string()), note: z.string().nullable().optional() } }, done);
  await server.connect(transport);
  return transport;
}

async function streamable(req, res) {
  const id = req.headers["mcp-session-id"];
  if (id && !sessions.has(id)) return res.writeHead(404).end();
  const transport =
    sessions.get(id) ??
    (await serve(
      new StreamableHTTPServerTransport({
        sessionIdGenerator: mode === "stateless" ? undefined : randomUUID,
        enableJsonResponse: mode === "json",
        onsessioninitialized: (given) => sessions.set(given, transport),
      }),
    ));
  await transport.handleRequest(req, res);
}

async function sse(req, res) {
  const url = new URL(req.url, "http://localhost");
  if (req.method === "GET") {
    const transport = new SSEServerTransport("/messages", res);
    sessions.set(transport.sessionId, transport);
    return serve(transport);
  }
  const transport = sessions.get(url.searchParams.get("sessionId"));
  return transport ? transport.handlePostMessage(req, res) : res.writeHead(404).end();
}

if (mode === "stdio") await serve(new StdioServerTransport());
else createServer(mode === "sse" ? sse : streamable).listen(Number(port), "127.0.0.1");
