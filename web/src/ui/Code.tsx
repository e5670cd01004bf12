import { Copy } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import { count } from "../lib/format.ts";
import { pretty } from "../lib/json.ts";
import { codeHTML, highlighter } from "../lib/markdown.ts";
import { Button } from "./Button.tsx";
import { copy } from "./copy.ts";

/** Laying out megabytes of text would freeze the page, so it is shown a piece at a time. */
const piece = 20_000;

/** Shows someone else's text exactly as it is. */
export function Code({ label, text, language }: { label: string; text: string; language?: string }) {
  const [shown, setShown] = useState(piece);
  const part = text.slice(0, shown);
  const html = useMemo(() => language && codeHTML(part, language), [part, language, highlighter.value]);
  return (
    <figure class="payload">
      <figcaption>
        <span class="label">{label}</span>
        <Button icon={Copy} label={`Copy ${label.toLowerCase()}`} onClick={() => copy(text)} />
      </figcaption>
      {html ? <pre tabIndex={0} dangerouslySetInnerHTML={{ __html: html }} /> : <pre tabIndex={0}>{part}</pre>}
      {text.length > shown && (
        <Button kind="quiet" onClick={() => setShown(shown * 4)}>
          Show more ({count(text.length - shown, "character")} left)
        </Button>
      )}
    </figure>
  );
}

export function Json({ label, value }: { label: string; value: unknown }) {
  return <Code label={label} text={useMemo(() => pretty(value), [value])} language="json" />;
}
