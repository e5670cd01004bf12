import { useRef, useState } from "preact/hooks";
import { Link } from "wouter-preact";
import { api } from "../api/client.ts";
import { listed } from "../state/conversations.ts";
import { closeDialog } from "../ui/Dialog.tsx";
import { FaultNote } from "../ui/FaultNote.tsx";
import { useLoad } from "../ui/hooks.ts";
import { moveFocus } from "../ui/Menu.tsx";

interface Hit {
  href: string;
  title: string;
  excerpt?: string;
}

const pages: Hit[] = [
  { href: "/calls", title: "Calls" },
  { href: "/servers", title: "Servers" },
];

async function searchMessages(q: string): Promise<Hit[]> {
  if (!q) return [];
  const { matches } = await api("get", "/api/search", { query: { q, limit: 30 } });
  return matches.map(({ conversation, seq, title, excerpt }) => ({
    href: `/c/${conversation}?at=${seq}`,
    title,
    excerpt,
  }));
}

/** Finds pages and conversations by name, a call by its id, and messages by their text. */
export function Search() {
  const [typed, setTyped] = useState("");
  const query = typed.trim();
  const found = useLoad(() => searchMessages(query), [query]);
  // The last results stay until the next are in, so that the list does not flash at each key.
  const messages = useRef<Hit[]>([]);
  messages.current = found.value ?? messages.current;
  const named = [...listed.value.map(({ id, title }) => ({ href: `/c/${id}`, title })), ...pages];
  const hits: Hit[] = [
    ...(/^call_\w+$/.test(query) ? [{ href: `/calls/${query}`, title: query }] : []),
    ...named.filter(({ title }) => title.toLowerCase().includes(query.toLowerCase())).slice(0, 6),
    ...messages.current,
  ];
  return (
    <form
      class="stack search"
      role="search"
      onKeyDown={(event) => moveFocus(event, "input, a")}
      onSubmit={(event) => {
        event.preventDefault();
        event.currentTarget.querySelector("a")?.click();
      }}
    >
      <input
        aria-label="Search"
        placeholder="Words from any message, a title or a call's id"
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
      {found.fault && <FaultNote fault={found.fault} alert />}
      <div class="choices">
        {hits.map(({ href, title, excerpt }) => (
          <Link key={href} href={href} onClick={closeDialog}>
            <strong>{title || "Untitled"}</strong>
            {excerpt && <Marked text={excerpt} query={query} />}
          </Link>
        ))}
        {query && found.value && !hits.length && <p class="hint">Nothing holds all of those words.</p>}
      </div>
    </form>
  );
}

function Marked({ text, query }: { text: string; query: string }) {
  const terms = query.match(/[\p{L}\p{N}]+/gu);
  const pieces = terms ? text.split(new RegExp(`(${terms.join("|")})`, "iu")) : [text];
  return <span class="hint">{pieces.map((piece, i) => (i % 2 ? <mark key={i}>{piece}</mark> : piece))}</span>;
}
