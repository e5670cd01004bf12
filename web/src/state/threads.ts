// Keeps the open conversation's Thread up to date, and the last few, so that going back to one is instant.
import { signal } from "@preact/signals";
import { api, faultOf } from "../api/client.ts";
import { follow, onUpdate } from "../api/live.ts";
import type { Fault, LiveUpdate, Snapshot } from "../api/schema.d.ts";
import { remember } from "./conversations.ts";
import { fromSnapshot, type Thread, withAnnotations, withBranch, withEarlier, withUpdate } from "./thread.ts";

/** Enough messages to fill a tall screen twice. */
export const pageSize = 40;
const threadsKept = 12;
const rereadAfter = 2000;

export class ThreadStore {
  readonly thread = signal<Thread>();
  /** Why the conversation could not be read. */
  readonly fault = signal<Fault>();
  private opened = false;
  private reading = false;
  private gathered: LiveUpdate[] = [];

  constructor(readonly id: string) {}

  /** Follows the conversation until the returned function is called. */
  open(): () => void {
    this.opened = true;
    const stop = onUpdate((update) => {
      if (update.conversation !== this.id) return;
      // A power cut took the newest events, so the daemon refuses our cursor. What it has is read like a branch.
      if (update.fault) this.update((thread) => ({ ...thread, branch: { seq: 0, to: 0 } }));
      this.gather(update);
    });
    void this.sync();
    return () => {
      this.opened = false;
      stop();
      follow(undefined);
    };
  }

  async readEarlier(last: number) {
    const before = this.thread.value?.messages[0]?.seq;
    const page = await this.read({ before, last });
    this.update((thread) => (thread.messages[0]?.seq === before ? withEarlier(thread, page) : thread));
  }

  /** Events can come faster than frames are drawn. A hidden tab draws none, and takes them as they come. */
  private gather(update: LiveUpdate) {
    const first = this.gathered.length === 0;
    this.gathered.push(update);
    const add = () => this.add(this.gathered.splice(0));
    if (document.hidden) add();
    else if (first) requestAnimationFrame(add);
  }

  private add(updates: LiveUpdate[]) {
    this.update((thread) => updates.reduce(withUpdate, thread));
    if (this.thread.value?.branch) {
      void this.sync();
    } else if (updates.some(({ events }) => events?.some(({ type }) => type === "turn_ended"))) {
      this.read({ last: pageSize }).then(
        (snapshot) => this.update((thread) => withAnnotations(thread, snapshot)),
        () => undefined, // They come with the next turn.
      );
    }
  }

  /** Reads a snapshot if one is needed, for as long as it takes, and follows on from there. */
  private async sync() {
    if (this.reading) return;
    this.reading = true;
    while (this.needsSnapshot()) {
      await this.read({ last: pageSize }).then(
        (snapshot) => this.adopt(snapshot),
        (error: unknown) => (this.fault.value = faultOf(error)),
      );
      if (this.needsSnapshot()) await new Promise((resolve) => setTimeout(resolve, rereadAfter));
    }
    this.reading = false;
    if (this.opened && this.thread.value)
      follow(() => ({ conversation: this.id, after: this.thread.peek()?.lastEventId }));
  }

  private needsSnapshot(): boolean {
    const thread = this.thread.value;
    return this.opened && this.fault.value?.code !== "not-found" && (!thread || !!thread.branch);
  }

  private adopt(snapshot: Snapshot) {
    const held = this.thread.value;
    this.thread.value = held ? withBranch(held, snapshot) : fromSnapshot(snapshot);
    this.fault.value = undefined;

    remember([snapshot]);
  }

  private read(query: { last: number; before?: number }) {
    return api("get", "/api/conversations/{id}", { path: { id: this.id }, query });
  }

  private update(change: (thread: Thread) => Thread) {
    if (this.thread.value) this.thread.value = change(this.thread.value);
  }
}

const stores = new Map<string, ThreadStore>();

export function threadStore(id: string): ThreadStore {
  const store = stores.get(id) ?? new ThreadStore(id);
  stores.delete(id);
  stores.set(id, store);
  for (const oldest of stores.keys()) if (stores.size > threadsKept) stores.delete(oldest);
  return store;
}
