import type { Token } from "marked";
import { useErrorBoundary, useMemo } from "preact/hooks";
import { blockHTML, blocks, highlighter } from "../lib/markdown.ts";
import { copy } from "./copy.ts";

export function Markdown({ text }: { text: string }) {
  // Text can be nested too deep to parse. It is still worth reading.
  const [failed] = useErrorBoundary() as [unknown, unknown];
  return (
    <div class="prose" onClick={copyCode}>
      {failed ? <p class="verbatim">{text}</p> : <Blocks text={text} />}
    </div>
  );
}

function Blocks({ text }: { text: string }) {
  return useMemo(() => blocks(text).map((block, i) => <Block key={i} block={block} />), [text]);
}

function Block({ block }: { block: Token }) {
  const html = useMemo(() => blockHTML(block), [block.raw, highlighter.value]);
  return <div dangerouslySetInnerHTML={{ __html: html }} />;
}

function copyCode({ target }: MouseEvent) {
  if (target instanceof HTMLButtonElement) copy(target.closest("figure")?.querySelector("code")?.textContent ?? "");
}
