// One TypeScript SDK client with default options, driven line by line: it reads
// {"name", "arguments"} and writes {"text", "isError"} or {"error"}.
// Usage: node client.mjs v1|v2 (URL | COMMAND ARG...)
import { createInterface } from "node:readline";

const [version, target, ...args] = process.argv.slice(2);
const modules =
  version === "v1"
    ? ["index", "streamableHttp", "stdio"].map((name) => `@modelcontextprotocol/sdk/client/${name}.js`)
    : ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"];
const sdk = Object.assign({}, ...(await Promise.all(modules.map((name) => import(name)))));

const transport = target.startsWith("http")
  ? new sdk.StreamableHTTPClientTransport(new URL(target))
  : new sdk.StdioClientTransport({ command: target, args, env: process.env });
const options = version === "v1" ? {} : { versionNegotiation: { mode: "auto" } };
const client = new sdk.Client({ name: `typescript-${version}`, version: "1" }, options);
await client.connect(transport);
await client.listTools();

for await (const line of createInterface({ input: process.stdin })) {
  const answer = await client.callTool(JSON.parse(line)).then(
    (result) => ({ text: result.content.map((block) => block.text).join("\n"), isError: result.isError === true }),
    (error) => ({ error: String(error) }),
  );
  console.log(JSON.stringify(answer));
}
await client.close();
