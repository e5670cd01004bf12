export type Tone = "good" | "moving" | "warn" | "bad" | "muted";

/** A state, as stamped on a waybill. */
export function Stamp({ tone, children }: { tone: Tone; children: string }) {
  return <span class={`stamp ${tone}`}>{children}</span>;
}
