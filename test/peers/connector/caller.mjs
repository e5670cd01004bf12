// A program written for Anthropic's MCP connector. Only its environment knows of Waybill.
import Anthropic from "@anthropic-ai/sdk";

const [mode, url] = process.argv.slice(2);
const client = new Anthropic();
const request = {
  model: "claude-sonnet-5-6",
  max_tokens: 1024,
  betas: ["mcp-client-2026-09-15"],
  mcp_servers: [{ type: "url", name: "crm", url }],
  tools: [
    { type: "mcp_toolset", mcp_server_name: "crm" },
    { name: "weather", input_schema: { type: "object" } },
  ],
};
const messages = [];

async function say(content) {
  messages.push({ role: "user", content });
  const params = { ...request, messages };
  const reply = await (mode === "stream" ? client.beta.messages.stream(params).finalMessage() : client.beta.messages.create(params));
  messages.push({ role: "assistant", content: reply.content });
  console.log(reply.stop_reason, ...reply.content.map((block) => block.text ?? block.type));
  return reply.content.at(-1);
}

await say("First.");
const call = await say("Second.");
await say([{ type: "tool_result", tool_use_id: call.id, content: "sunny" }]);
await client.beta.messages.create({ ...request, messages, mcp_servers: [] }).catch((error) => {
  console.log(error.constructor.name, error.error.error.type);
});
