import { userError } from "../api/client.ts";
import type { Attachment } from "../api/schema.d.ts";
import { size } from "../lib/format.ts";
import { draftOf, setAttachments } from "../state/drafts.ts";

/** A message may hold 64 MiB, and base64 makes four bytes of three. */
const mostAttached = 47 << 20;

/** Adds files to a draft, all or none. */
export async function attach(id: string, files: File[]) {
  const held = draftOf(id).attachments.reduce((sum, { data }) => sum + data.length * 0.75, 0);
  if (files.reduce((sum, file) => sum + file.size, held) > mostAttached) {
    throw userError("message-too-large", `the files of one message may come to ${size(mostAttached)} at most`);
  }
  const added = await Promise.all(files.map(readAttachment));
  setAttachments(id, [...draftOf(id).attachments, ...added]);
}

async function readAttachment(file: File): Promise<Attachment> {
  return { name: file.name, mediaType: await mediaTypeOf(file), data: await base64(file) };
}

/** Browsers go by the name, and call a .ts file video. What is neither image nor PDF must be text. */
async function mediaTypeOf(file: File): Promise<string> {
  if (/^(image\/(?!svg)|application\/pdf$)/.test(file.type)) return file.type;
  try {
    new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
    return "text/plain";
  } catch {
    throw userError("attachment-unsupported", `${file.name} is not an image, a PDF or UTF-8 text`);
  }
}

/** Fetches what a sent message holds, to send it with another. */
export async function downloadAttachment(file: { name: string; mediaType: string; href: string }): Promise<Attachment> {
  const response = await fetch(file.href);
  if (!response.ok) throw new Error(`reading ${file.name} gave HTTP ${response.status}`);
  return { name: file.name, mediaType: file.mediaType, data: await base64(await response.blob()) };
}

function base64(blob: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve((reader.result as string).split(",").at(-1) ?? "");
    reader.onerror = () => reject(new Error(reader.error?.message));
    reader.readAsDataURL(blob);
  });
}
