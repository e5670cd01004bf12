// A server's question that holds up a call.
import { ExternalLink } from "lucide-preact";
import { api } from "../api/client.ts";
import type { Call, Question as Asked } from "../api/schema.d.ts";
import { webAddress } from "../lib/format.ts";
import { type Fields, fields, plain } from "../lib/json.ts";
import { propertiesOf, valuesOf } from "../lib/schema.ts";
import { Button } from "../ui/Button.tsx";
import { Json } from "../ui/Code.tsx";
import { Form } from "../ui/Form.tsx";
import { SchemaFields } from "../ui/SchemaFields.tsx";

interface Props {
  params: Fields;
  answer: (result: { action: "accept" | "decline"; content?: Fields }) => Promise<unknown>;
}

export function Question({ call, question }: { call: Call; question: Asked }) {
  const params = fields(question.params);
  const Kind = question.method !== "elicitation/create" ? Sampling : params.mode === "url" ? Visit : Elicitation;
  const answer = (result: unknown) =>
    api("post", "/api/calls/{id}/input", { path: { id: call.id }, body: { key: question.key, result } });
  return (
    <div class="question">
      <span class="label">{call.server} asks</span>
      <Kind params={params} answer={answer} />
    </div>
  );
}

function Decline({ answer }: Pick<Props, "answer">) {
  return <Button onClick={() => answer({ action: "decline" })}>Decline</Button>;
}

function Elicitation({ params, answer }: Props) {
  const properties = propertiesOf(params.requestedSchema);
  return (
    <Form
      verb="Answer"
      onSubmit={(data) => answer({ action: "accept", content: valuesOf(properties, data) })}
      others={<Decline answer={answer} />}
    >
      <p class="verbatim">{plain(params.message)}</p>
      <SchemaFields properties={properties} />
    </Form>
  );
}

/** The whole address is shown, with its host apart, before anything is opened. */
function Visit({ params, answer }: Props) {
  const url = webAddress(plain(params.url));
  const visit = () => {
    window.open(url, "_blank", "noopener,noreferrer");
    return answer({ action: "accept" });
  };
  return (
    <div class="form">
      <p class="verbatim">{plain(params.message)}</p>
      <code class="verbatim">{url?.href ?? plain(params.url)}</code>
      <div class="actions">
        <Decline answer={answer} />
        <Button kind="primary" icon={ExternalLink} disabled={!url} onClick={visit}>
          {url ? `Open ${url.host}` : "Not a web address"}
        </Button>
      </div>
    </div>
  );
}

function Sampling({ params, answer }: Props) {
  return (
    <Form verb="Allow" onSubmit={() => answer({ action: "accept" })} others={<Decline answer={answer} />}>
      <p>May it put this request to your model? It uses your tokens, and the server gets the reply.</p>
      <Json label="Request" value={params} />
    </Form>
  );
}
