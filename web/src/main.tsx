import { render } from "preact";
import { api } from "./api/client.ts";
import { startLink } from "./api/live.ts";
import { App } from "./shell/App.tsx";
import { report } from "./state/toasts.ts";
import "./styles/index.css";

async function signIn() {
  const code = new URLSearchParams(location.hash.slice(1)).get("login");
  if (!code) return false;
  history.replaceState(null, "", location.pathname + location.search);
  await api("post", "/api/session", { body: { code } }).catch(report);
  return true;
}

// A login link that is pasted into an open tab changes only the hash.
addEventListener("hashchange", () => {
  void signIn().then((tried) => {
    if (tried) location.reload();
  });
});

void signIn().then(() => {
  startLink();
  render(<App />, document.body);
});
