import type { ServerState } from "../api/schema.d.ts";
import type { Tone } from "../ui/Stamp.tsx";

export const serverStates: Record<ServerState, { name: string; tone: Tone }> = {
  idle: { name: "Idle", tone: "muted" },
  starting: { name: "Starting", tone: "moving" },
  ready: { name: "Ready", tone: "good" },
  failed: { name: "Failed", tone: "bad" },
  needs_login: { name: "Needs login", tone: "warn" },
  disabled: { name: "Disabled", tone: "muted" },
};
