import { api } from "../api/client.ts";
import { openTab } from "../lib/tab.ts";

/** Opens the server's own login page in a new tab. */
export function logIn(name: string) {
  return openTab(async () => (await api("post", "/api/servers/{name}/login", { path: { name } })).url);
}
