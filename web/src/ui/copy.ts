import { announce, report } from "../state/toasts.ts";

export function copy(text: string) {
  Promise.try(() => navigator.clipboard.writeText(text)).then(() => announce("Copied"), report);
}
