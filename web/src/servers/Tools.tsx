import { Play } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client.ts";
import type { Rule, Server, Tool } from "../api/schema.d.ts";
import { capital, count } from "../lib/format.ts";
import { isAdmin } from "../state/daemon.ts";
import { report } from "../state/toasts.ts";
import { Button } from "../ui/Button.tsx";
import { Dialog, openDialog } from "../ui/Dialog.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Await } from "../ui/Placeholder.tsx";
import { Tester } from "./Tester.tsx";

/** A server may have thousands of tools. The filter finds the rest. */
const mostShown = 100;

export function Tools({ server }: { server: Server }) {
  const { name, state } = server;
  const usable = state !== "disabled" && (!server.fault || server.tools > 0);
  const list = async () => (usable ? (await api("get", "/api/servers/{name}/tools", { path: { name } })).tools : []);
  const tools = useLoad(list, [name, usable, server.tools]);
  const [filter, setFilter] = useState("");
  const matches = (tool: Tool) => `${tool.name} ${tool.description ?? ""}`.toLowerCase().includes(filter.toLowerCase());
  if (!usable) return <p class="hint">Its tools are listed once it is running.</p>;
  return (
    <>
      <div class="section-head">
        <input
          type="search"
          aria-label="Filter tools"
          placeholder="Filter tools"
          value={filter}
          onInput={(e) => setFilter(e.currentTarget.value)}
        />
        {isAdmin.value && (
          <label class="check">
            Default rule
            <RulePicker server={server} tool="*" unset="Ask in conversations" />
          </label>
        )}
      </div>
      <Await loaded={tools}>{(all) => <List server={server} tools={all.filter(matches)} />}</Await>
    </>
  );
}

function List({ server, tools }: { server: Server; tools: Tool[] }) {
  const standing = useLoad(() => api("get", "/api/approvals", {}), []);
  const allowed = new Set(
    standing.value?.approvals.filter((each) => each.server === server.name).map(({ tool }) => tool),
  );
  async function revoke(tool: string) {
    await api("delete", "/api/approvals", { query: { server: server.name, tool } });
    standing.reload();
  }
  if (!tools.length) return <p class="hint">No tools to show.</p>;
  return (
    <>
      <ul class="tools">
        {tools.slice(0, mostShown).map((tool) => (
          <li key={tool.name}>
            <div>
              <span class="call-name">{tool.name}</span> {tool.repeatable && <span class="tag">Safe to repeat</span>}
              <p class="hint">{tool.description}</p>
            </div>
            {allowed.has(tool.name) && (
              <Button kind="quiet" onClick={() => revoke(tool.name)}>
                Always allowed: revoke
              </Button>
            )}
            {isAdmin.value && <RulePicker server={server} tool={tool.name} unset="Default" />}
            <Button icon={Play} label={`Try ${tool.name}`} onClick={() => openTester(server.name, tool)} />
          </li>
        ))}
      </ul>
      {tools.length > mostShown && (
        <p class="hint">Filter to find the other {count(tools.length - mostShown, "tool")}.</p>
      )}
    </>
  );
}

function openTester(server: string, tool: Tool) {
  openDialog(
    <Dialog title={`Try ${tool.name}`} wide>
      <Tester server={server} tool={tool} />
    </Dialog>,
  );
}

function RulePicker({ server: { name, rules }, tool, unset }: { server: Server; tool: string; unset: string }) {
  const written = Object.hasOwn(rules, tool) ? (rules[tool] ?? "") : "";
  function set(select: HTMLSelectElement) {
    const body = { rules: { [tool]: select.value as Rule } };
    api("patch", "/api/servers/{name}", { path: { name }, body }).catch((error: unknown) => {
      select.value = written;
      report(error);
    });
  }
  return (
    <select
      aria-label={tool === "*" ? undefined : `Rule for ${tool}`}
      value={written}
      onChange={(event) => set(event.currentTarget)}
    >
      {["", "allow", "ask", "deny"].map((rule) => (
        <option key={rule} value={rule}>
          {capital(rule) || unset}
        </option>
      ))}
    </select>
  );
}
