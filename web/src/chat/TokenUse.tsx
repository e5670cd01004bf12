import type { Usage } from "../api/schema.d.ts";
import { compact } from "../lib/format.ts";

export function TokenUse({ usage: { input = 0, output = 0, cacheRead = 0, cacheWrite = 0 } }: { usage: Usage }) {
  const read = input + cacheRead + cacheWrite;
  if (!read && !output) return null;
  return (
    <span class="tokens" title={`Tokens: ${read} in (${cacheRead} from the cache), ${output} out`}>
      {compact(read)} in · {compact(output)} out
    </span>
  );
}
