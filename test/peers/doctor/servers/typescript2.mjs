// A healthy server on the TypeScript SDK 2.x. Usage: typescript2.mjs MODE [PORT]
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const [mode, port] = process.argv.slice(2);

function build() {
  const server = new McpServer({ name: "typescript2", version: "1" });
  const done = () => ({ content: [{ type: "text", text: "ok" }] });
  server.registerTool("status", { annotations: { readOnlyHint: true } }, done);
  server.registerTool("tag", { inputSchema: z.object({ tags: z.array(z.string()) }) }, done);
  return server;
}

if (mode === "stdio") {
  serveStdio(build);
} else {
  const handler = createMcpHandler(build);
  createServer(async (req, res) => {
    const body = req.method === "POST" ? Readable.toWeb(req) : undefined;
    const request = new Request(`http://${req.headers.host}${req.url}`, { method: req.method, headers: req.headers, body, duplex: "half" });
    const response = await handler.fetch(request);
    res.writeHead(response.status, Object.fromEntries(response.headers)).flushHeaders();
    Readable.from(response.body ?? []).pipe(res);
  }).listen(Number(port), "127.0.0.1");
}
