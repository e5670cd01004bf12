import { Stethoscope } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client.ts";
import type { Diagnosis } from "../api/schema.d.ts";
import { duration } from "../lib/format.ts";
import { Button } from "../ui/Button.tsx";
import { FaultNote } from "../ui/FaultNote.tsx";
import { Stamp } from "../ui/Stamp.tsx";

const tones = { ok: "good", info: "muted", skipped: "muted", warning: "warn", error: "bad" } as const;

export function Doctor({ name }: { name: string }) {
  const [diagnosis, setDiagnosis] = useState<Diagnosis>();
  const run = async () => setDiagnosis(await api("post", "/api/servers/{name}/doctor", { path: { name } }));
  return (
    <>
      <div class="section-head">
        <p class="hint">
          The doctor connects on its own and checks the transport, the handshake and the catalog. It calls only
          read-only tools that need no arguments.
        </p>
        <Button kind="primary" icon={Stethoscope} onClick={run}>
          Run the doctor
        </Button>
      </div>
      {diagnosis?.findings.map((finding, i) => (
        <FaultNote key={i} fault={finding} tone={tones[finding.severity]}>
          {finding.rule && <p class="hint">{finding.rule}</p>}
        </FaultNote>
      ))}
      {diagnosis && (
        <ul class="tools" aria-label="Checks">
          {diagnosis.servers
            .flatMap(({ checks }) => checks)
            .map(({ name, title, status, detail, ms }) => (
              <li key={name}>
                <div>
                  <strong>{title}</strong>
                  <p class="hint">{detail}</p>
                </div>
                {ms >= 1 && <span class="elapsed">{duration(ms)}</span>}
                <Stamp tone={tones[status]}>{status}</Stamp>
              </li>
            ))}
        </ul>
      )}
    </>
  );
}
