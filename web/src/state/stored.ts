import { type Signal, signal } from "@preact/signals";

/** A signal that outlives a reload, and is the same in every tab. Nothing that the daemon needs belongs in one. */
export function stored<T>(name: string, initial: T): Signal<T> {
  const key = `waybill.${name}`;
  const read = () => (JSON.parse(localStorage.getItem(key) ?? "null") as T | null) ?? initial;
  const value = signal(read());
  let saved = value.peek();
  value.subscribe((next) => {
    if (next === saved) return;
    saved = next;
    try {
      localStorage.setItem(key, JSON.stringify(next));
    } catch {
      // With storage full, the value still lasts as long as the tab.
    }
  });
  addEventListener("storage", (event) => {
    if (event.key === key) value.value = saved = read();
  });
  return value;
}
