// What the TypeScript SDK's client can do beyond plain calls, through the gateway.
// Usage: node features.mjs URL FOLDER FOLDER
import assert from "node:assert/strict";
import { basename } from "node:path";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CreateMessageRequestSchema, ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [url, first, second] = process.argv.slice(2);
const textOf = async (client, name, args = {}) => (await client.callTool({ name, arguments: args })).content[0].text;

async function connect(path, capabilities, handlers = [], Transport = StreamableHTTPClientTransport) {
  const client = new Client({ name: "features", version: "1" }, { capabilities });
  for (const [schema, handler] of handlers) client.setRequestHandler(schema, handler);
  await client.connect(new Transport(new URL(url + path)));
  await client.listTools();
  return client;
}

async function withRoot(root) {
  const roots = () => ({ roots: [{ uri: pathToFileURL(root.folder).href }] });
  return connect("/files", { roots: { listChanged: true } }, [[ListRootsRequestSchema, roots]]);
}

async function awaitFolder(client, folder) {
  for (let tries = 0; tries < 600; tries++) {
    if ((await textOf(client, "list_allowed_directories")).endsWith(basename(folder))) return;
    await setTimeout(100);
  }
  assert.fail(`the server never took ${folder} as its root`);
}

// Each client's own instance follows that client's roots.
const moving = { folder: first };
const [one, other] = [await withRoot(moving), await withRoot({ folder: first })];
await awaitFolder(one, first);
moving.folder = second;
await one.sendRootsListChanged();
await awaitFolder(one, second);
await awaitFolder(other, first);

// Sampling, over HTTP+SSE.
const sample = () => ({ role: "assistant", model: "none", content: { type: "text", text: "sampled here" } });
const old = await connect("/sse", { sampling: {} }, [[CreateMessageRequestSchema, sample]], SSEClientTransport);
assert.match(await textOf(old, "everything__trigger-sampling-request", { prompt: "hello" }), /sampled here/);

// A tool that its server runs only as a task, for a client that asks for none.
assert.match(await textOf(old, "everything__simulate-research-query", { topic: "waybills" }), /waybills/);

// A task, for a tool whose server has none.
const tasks = await connect("/s", { tasks: {} });
const steps = await Array.fromAsync(tasks.experimental.tasks.callToolStream({ name: "write", arguments: {} }));
assert.equal(steps[0].type, "taskCreated");
assert.equal(steps.at(-1).result.content[0].text, "ok");

await Promise.all([one, other, old, tasks].map((client) => client.close()));
console.log("all passed");
