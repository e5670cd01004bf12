// A tool's result. It is someone else's data: text stays text, and only what the result itself holds is displayed.
import { Download, Link2 } from "lucide-preact";
import { size, webAddress } from "../lib/format.ts";
import { type Fields, fields, items, plain } from "../lib/json.ts";
import { Code, Json } from "../ui/Code.tsx";

export function Result({ result, rpcError }: { result: unknown; rpcError?: boolean }) {
  const { content, structuredContent, isError } = fields(result);
  const blocks = items(content);
  if (rpcError) return <Json label="Error" value={result} />;
  if (!blocks.length && structuredContent === undefined) return <Json label="Result" value={result} />;
  return (
    <>
      {blocks.map((block, i) => (
        <Block key={i} label={isError ? "Error" : "Result"} block={fields(block)} />
      ))}
      {structuredContent !== undefined && <Json label="Structured result" value={structuredContent} />}
    </>
  );
}

function Block({ label, block }: { label: string; block: Fields }) {
  switch (block.type) {
    case "text":
      return <Code label={label} text={plain(block.text)} />;
    case "image":
    case "audio":
      return <Binary name={block.type} type={plain(block.mimeType)} data={plain(block.data)} />;
    case "resource": {
      const { uri, text, blob, mimeType } = fields(block.resource);
      return (
        <>
          <Address uri={plain(uri)} />
          {blob === undefined ? (
            <Code label="Resource" text={plain(text)} />
          ) : (
            <Binary name={plain(uri).split("/").at(-1) ?? ""} type={plain(mimeType)} data={plain(blob)} />
          )}
        </>
      );
    }
    case "resource_link":
      return <Address uri={plain(block.uri)} />;
    default:
      return <Json label={label} value={block} />;
  }
}

function Address({ uri }: { uri: string }) {
  const href = webAddress(uri)?.href;
  return (
    <a class="chip" href={href} target="_blank" rel="noopener noreferrer">
      <Link2 aria-hidden />
      <span>{uri}</span>
    </a>
  );
}

function Binary({ name, type, data }: { name: string; type: string; data: string }) {
  const [, kind] = /^(image|audio)\/[\w.+-]+$/.exec(type) ?? [];
  if (kind === "image") return <img class="picture" src={`data:${type};base64,${data}`} alt="Returned by the tool" />;
  if (kind === "audio") return <audio controls src={`data:${type};base64,${data}`} />;
  return (
    <a class="chip" download={name} href={`data:application/octet-stream;base64,${data}`}>
      <Download aria-hidden />
      <span>
        {type || name} · {size(Math.floor(data.length * 0.75))}
      </span>
    </a>
  );
}
