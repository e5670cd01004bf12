// One turn with the Vercel AI SDK, written as its documentation writes a streaming
// agent with MCP tools. The arguments are the command line of a stdio MCP server.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createMCPClient } from "@ai-sdk/mcp";
import { StdioMCPTransport } from "@ai-sdk/mcp/mcp-stdio";
import { streamText } from "ai";

const [command, ...args] = process.argv.slice(2);
const client = await createMCPClient({ transport: new StdioMCPTransport({ command, args }) });
const anthropic = createAnthropic({ baseURL: `${process.env.ANTHROPIC_BASE_URL}/v1` });

const turn = streamText({
  model: anthropic(process.env.MODEL),
  tools: await client.tools(),
  prompt: process.env.PROMPT,
  stopWhen: () => false, // The model ends the turn.
});
for await (const text of turn.textStream) process.stdout.write(text);
await client.close();
