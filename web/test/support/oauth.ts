import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { DemoInMemoryAuthProvider } from "@modelcontextprotocol/sdk/examples/server/demoInMemoryOAuthProvider.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import { mcpAuthRouter } from "@modelcontextprotocol/sdk/server/auth/router.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import express from "express";

/** Serves one tool behind the official SDK's own OAuth provider, which lets anyone in. */
export async function serveBehindOAuth(): Promise<{ url: string; stop: () => void }> {
  const routes = express();
  const listener = routes.listen(0, "127.0.0.1");
  await once(listener, "listening");
  const url = new URL(`http://127.0.0.1:${(listener.address() as AddressInfo).port}/mcp`);
  const provider = new DemoInMemoryAuthProvider();
  routes.use(mcpAuthRouter({ provider, issuerUrl: new URL(url.origin), resourceServerUrl: url }));
  routes.post("/mcp", requireBearerAuth({ verifier: provider }), async (request, response) => {
    const crm = new McpServer({ name: "crm", version: "1.0.0" });
    crm.registerTool("find_customer", {}, () => ({ content: [] }));
    const transport = new StreamableHTTPServerTransport();
    await crm.connect(transport);
    await transport.handleRequest(request, response);
  });
  return { url: url.href, stop: () => listener.close().closeAllConnections() };
}
