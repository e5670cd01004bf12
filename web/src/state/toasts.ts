import { signal } from "@preact/signals";
import { faultOf } from "../api/client.ts";
import type { Fault } from "../api/schema.d.ts";

/** The latest passing word: that something was done, or the fault that kept it from being done. */
export const toast = signal<string | Fault>();

let timer: number | undefined;

function show(news: string | Fault, ms: number) {
  toast.value = news;
  clearTimeout(timer);
  timer = window.setTimeout(() => (toast.value = undefined), ms);
}

export function announce(text: string) {
  show(text, 2000);
}

export function report(error: unknown) {
  show(faultOf(error), 12_000);
}
