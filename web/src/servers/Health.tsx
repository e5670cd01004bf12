import { KeyRound } from "lucide-preact";
import type { Server } from "../api/schema.d.ts";
import { Boxes } from "../ui/Boxes.tsx";
import { Button } from "../ui/Button.tsx";
import { Stamp } from "../ui/Stamp.tsx";
import { logIn } from "./login.ts";
import { serverStates } from "./states.ts";

export function ServerStamp({ server }: { server: Server }) {
  const { tone, name } = serverStates[server.state];
  return <Stamp tone={tone}>{name}</Stamp>;
}

export function Facts({ server: { transport, protocol, tools, restarts } }: { server: Server }) {
  const facts = { Transport: transport || "–", Revision: protocol ?? "–", Tools: tools, Restarts: restarts };
  return <Boxes facts={facts} />;
}

export function LoginButton({ server }: { server: Server }) {
  if (server.state !== "needs_login") return null;
  return (
    <Button kind="primary" icon={KeyRound} onClick={() => logIn(server.name)}>
      Log in
    </Button>
  );
}
