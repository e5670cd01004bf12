import hljs from "highlight.js/lib/common";

/** Colouring takes time in proportion to length, and is redone as a block streams in. */
const longestColoured = 20_000;

/** Returns code as HTML, or nothing if it cannot be coloured. */
export function highlight(code: string, language: string): string | undefined {
  if (code.length > longestColoured || !hljs.getLanguage(language)) return undefined;
  return hljs.highlight(code, { language, ignoreIllegals: true }).value;
}
