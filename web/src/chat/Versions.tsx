import { ChevronLeft, ChevronRight } from "lucide-preact";
import { api } from "../api/client.ts";
import type { Message } from "../api/schema.d.ts";
import { Button } from "../ui/Button.tsx";

export interface MessageProps {
  /** The conversation's id. */
  id: string;
  message: Message;
  /** While a turn is under way, the history cannot branch. */
  locked: boolean;
}

/** Steps through the branches that part at a message. */
export function Versions({ id, message: { seq: own, siblings }, locked }: MessageProps) {
  if (!siblings) return null;
  const index = siblings.indexOf(own);
  const step = (seq = 0) => ({
    disabled: locked || !seq,
    onClick: () => api("post", "/api/conversations/{id}/messages/{seq}/select", { path: { id, seq } }),
  });
  return (
    <span class="versions">
      <Button icon={ChevronLeft} label="Previous version" {...step(siblings[index - 1])} />
      {index + 1} / {siblings.length}
      <Button icon={ChevronRight} label="Next version" {...step(siblings[index + 1])} />
    </span>
  );
}
