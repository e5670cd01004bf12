// Messages that are not sent yet, by conversation. A draft stays until the daemon has it on disk.
import { signal } from "@preact/signals";
import { api } from "../api/client.ts";
import type { Attachment, NewConversation } from "../api/schema.d.ts";
import { stored } from "./stored.ts";

/** Stands for the conversation that the next message will start. */
export const unstarted = "new";

interface Draft {
  text: string;
  /** Sending the same draft twice, after an answer was lost, makes one message. */
  key: string;
  /** The conversation that was made for an unstarted draft by a send that then failed. */
  conversation?: string;
}

const drafts = stored<Partial<Record<string, Draft>>>("drafts", {});
/** These are too large for the browser's storage, so they last only as long as the tab. */
const attachments = signal<Partial<Record<string, Attachment[]>>>({});
export const nextSettings = signal<NewConversation>({});

export function draftOf(id: string): { text: string; attachments: Attachment[] } {
  return { text: drafts.value[id]?.text ?? "", attachments: attachments.value[id] ?? [] };
}

export function newKey(): string {
  return crypto.getRandomValues(new BigUint64Array(2)).join("-");
}

export function setText(id: string, text: string) {
  drafts.value = { ...drafts.value, [id]: { text, key: newKey() } };
}

export function setAttachments(id: string, list: Attachment[]) {
  attachments.value = { ...attachments.value, [id]: list };
  setText(id, draftOf(id).text);
}

export function discardDraft(id: string) {
  drafts.value = { ...drafts.value, [id]: undefined };
  attachments.value = { ...attachments.value, [id]: undefined };
}

/** Sends a draft, and returns the conversation that it went to. */
export async function sendDraft(id: string): Promise<string> {
  const draft = drafts.value[id];
  if (!draft) return id;
  const body = draftOf(id);
  const target = id === unstarted ? (draft.conversation ?? (await startConversation(draft))) : id;
  await api("post", "/api/conversations/{id}/messages", {
    path: { id: target },
    header: { "Idempotency-Key": draft.key },
    body,
  });
  // Whatever was typed or attached while the message was on its way starts the next draft.
  const now = draftOf(id);
  const text = now.text.startsWith(body.text) ? now.text.slice(body.text.length) : now.text;
  const unsent = now.attachments.filter((file) => !body.attachments.includes(file));
  discardDraft(id);
  if (text) setText(target, text);
  if (unsent.length) setAttachments(target, unsent);
  return target;
}

async function startConversation(draft: Draft): Promise<string> {
  const { id } = await api("post", "/api/conversations", { body: nextSettings.value });
  if (drafts.value[unstarted] === draft)
    drafts.value = { ...drafts.value, [unstarted]: { ...draft, conversation: id } };
  return id;
}
