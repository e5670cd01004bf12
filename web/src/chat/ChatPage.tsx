import { MessageSquareOff } from "lucide-preact";
import { useLayoutEffect, useMemo } from "preact/hooks";
import { Link } from "wouter-preact";
import { api } from "../api/client.ts";
import { Header } from "../shell/Page.tsx";
import { conversations, erased } from "../state/conversations.ts";
import { type ThreadStore, threadStore } from "../state/threads.ts";
import { FaultNote } from "../ui/FaultNote.tsx";
import { Empty, Skeleton } from "../ui/Placeholder.tsx";
import { Composer } from "./Composer.tsx";
import { ConversationMenu } from "./ConversationMenu.tsx";
import { TokenUse } from "./TokenUse.tsx";
import { Transcript } from "./Transcript.tsx";

export function ChatPage({ id }: { id: string }) {
  const store = useMemo(() => threadStore(id), [id]);
  useLayoutEffect(() => store.open(), [store]);
  const conversation = conversations.value.get(id);
  if (erased.value.has(id) || store.fault.value?.code === "not-found") return <Gone />;
  const setModel = (model: string) => api("patch", "/api/conversations/{id}", { path: { id }, body: { model } });
  return (
    <>
      <Header title={conversation?.title || "Conversation"}>
        {conversation?.archived && <span class="tag">Archived</span>}
        {conversation && <TokenUse usage={conversation.usage} />}
        {conversation && <ConversationMenu conversation={conversation} />}
      </Header>
      <Messages store={store} />
      {conversation?.door === "connector" ? (
        <p class="dock hint read-only">
          This conversation belongs to a program that uses the Messages API. Only that program can add to it.
        </p>
      ) : (
        <Composer id={id} active={conversation?.active} model={conversation?.model} onModel={setModel} />
      )}
    </>
  );
}

function Messages({ store }: { store: ThreadStore }) {
  if (store.thread.value) return <Transcript store={store} thread={store.thread.value} />;
  return (
    <div class="scroller">
      <div class="transcript">{store.fault.value ? <FaultNote fault={store.fault.value} alert /> : <Skeleton />}</div>
    </div>
  );
}

function Gone() {
  return (
    <>
      <Header title="Conversation" />
      <Empty icon={MessageSquareOff} title="There is no such conversation">
        <p>It may have been deleted.</p>
        <Link href="/">Start a new one</Link>
      </Empty>
    </>
  );
}
