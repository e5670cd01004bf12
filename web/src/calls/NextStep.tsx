// What a person can do about a call.
import { Check, CheckCheck, KeyRound, RotateCw } from "lucide-preact";
import { useState } from "preact/hooks";
import { navigate } from "wouter-preact/use-browser-location";
import { api } from "../api/client.ts";
import type { Call, CallDetail, Decision } from "../api/schema.d.ts";
import { logIn } from "../servers/login.ts";
import { isOpen } from "../state/call.ts";
import { servers } from "../state/daemon.ts";
import { Button } from "../ui/Button.tsx";
import { FormDialog, openDialog } from "../ui/Dialog.tsx";
import { FaultNote } from "../ui/FaultNote.tsx";
import { Field, focus, Form, textOf } from "../ui/Form.tsx";
import { lazy } from "../ui/lazy.tsx";
import { CallName, toneOf } from "./Route.tsx";

const Question = lazy(async () => (await import("./Question.tsx")).Question);

export function NextStep({ call }: { call: CallDetail }) {
  const { state, fault } = call;
  if (state === "awaiting_approval") return <Approval call={call} />;
  if (state === "input_required") return call.questions?.map((q) => <Question key={q.key} call={call} question={q} />);
  if (state === "queued") return <Login server={call.server} />;
  if (!fault) return null;
  return (
    <FaultNote fault={fault} tone={toneOf(call)}>
      {(state === "unknown" || state === "failed") && (
        <div class="verdict">
          <p>{state === "unknown" ? "This call may have run." : "This call did not run."}</p>
          <RerunButton call={call} />
        </div>
      )}
    </FaultNote>
  );
}

function Approval({ call }: { call: Call }) {
  const [denying, setDenying] = useState(false);
  function decide(body: Decision) {
    // These buttons are about to go. The focus stays with the call, rather than fall back to the top of the page.
    document.activeElement?.closest(".call")?.querySelector("button")?.focus();
    return api("post", "/api/calls/{id}/decision", { path: { id: call.id }, body });
  }
  if (denying) {
    return (
      <Form
        verb="Deny"
        danger
        onSubmit={(data) => decide({ allow: false, reason: textOf(data, "reason") })}
        others={<Button onClick={() => setDenying(false)}>Back</Button>}
      >
        <Field label="Reason" hint="Optional. The model is told, so it can try another way.">
          <input name="reason" autocomplete="off" ref={focus} />
        </Field>
      </Form>
    );
  }
  return (
    <div class="approval">
      <p>Nothing has been sent. Let this call go?</p>
      <div class="actions">
        <Button kind="primary" icon={Check} onClick={() => decide({ allow: true })}>
          Allow once
        </Button>
        <Button icon={CheckCheck} onClick={() => decide({ allow: true, always: true })}>
          Always allow
        </Button>
        <Button onClick={() => setDenying(true)}>Deny…</Button>
      </div>
    </div>
  );
}

function Login({ server }: { server: string }) {
  if (servers.value?.find(({ name }) => name === server)?.state !== "needs_login") return null;
  return (
    <div class="approval">
      <p>This call is waiting for you to log in to {server}.</p>
      <Button kind="primary" icon={KeyRound} onClick={() => logIn(server)}>
        Log in
      </Button>
    </div>
  );
}

export function RerunButton({ call }: { call: Call }) {
  async function rerun() {
    const { id } = await api("post", "/api/calls/{id}/rerun", { path: { id: call.id } });
    navigate(`/calls/${id}`);
  }
  if (!servers.value?.some(({ name }) => name === call.server)) return null;
  const repeats = call.sends > 0 && !call.repeatable;
  const confirm = (
    <FormDialog title="Run this call again?" verb="Run again" danger={repeats} onSubmit={rerun}>
      <p>
        This makes a new call of <CallName call={call} /> with the same arguments.
      </p>
      {repeats && (
        <p>
          The tool is not known to be safe to repeat, and the first call{" "}
          {call.state === "answered" ? "ran" : "may have run"}. Check that you want its effect twice.
        </p>
      )}
    </FormDialog>
  );
  return (
    <Button icon={RotateCw} onClick={() => openDialog(confirm)}>
      Run again…
    </Button>
  );
}

export function CancelButton({ call }: { call: Call }) {
  if (!isOpen(call) || call.state === "awaiting_approval") return null;
  return (
    <Button kind="quiet" onClick={() => api("post", "/api/calls/{id}/cancel", { path: { id: call.id } })}>
      Cancel call
    </Button>
  );
}

export function Progress({ call }: { call: CallDetail }) {
  if (call.state !== "sent" || !call.progress) return null;
  const { progress, total, message } = call.progress;
  return (
    <div class="call-progress">
      {!!total && <progress aria-label="Progress" value={progress} max={total} />}
      <span>{message ?? (total ? `${progress} of ${total}` : `Progress: ${progress}`)}</span>
    </div>
  );
}
