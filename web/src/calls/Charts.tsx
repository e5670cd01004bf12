import { useState } from "preact/hooks";
import { Link } from "wouter-preact";
import { api } from "../api/client.ts";
import type { ServerStats, Stats, Tally } from "../api/schema.d.ts";
import { between, clock, compact, count, duration } from "../lib/format.ts";
import { useLoad } from "../ui/hooks.ts";
import { Await } from "../ui/Placeholder.tsx";
import { Segments } from "../ui/Segments.tsx";
import { useCallChanges } from "./list.ts";

const minute = 60_000;
const periods = [
  [10 * minute, "10 min"],
  [60 * minute, "Hour"],
  [24 * 60 * minute, "Day"],
  [7 * 24 * 60 * minute, "Week"],
] as const;
const redrawPause = 2000;

/** Latency and faults of each server, or of the one named. */
export function Charts({ server, wait }: { server?: string; wait: boolean }) {
  const [period, setPeriod] = useState<number>(60 * minute);
  const since = () => new Date(Date.now() - period).toISOString();
  const read = async () => (wait ? undefined : api("get", "/api/stats", { query: { since: since() } }));
  const stats = useLoad(read, [period, wait], redrawPause);
  useCallChanges(stats.reload);
  return (
    <section class="stack">
      <div class="section-head">
        <h2>
          Latency and faults{" "}
          {stats.value && cutShort(stats.value, period) && <span class="hint">of only the newest calls</span>}
        </h2>
        <Segments label="Period" value={period} options={periods} onChange={setPeriod} />
      </div>
      <div class="charts">
        <Await loaded={stats}>
          {(all) => {
            const shown = all.servers.filter((each) => each.server && (!server || each.server === server));
            if (!shown.length) return <p class="hint">No calls in this period.</p>;
            return shown.map((each) => <Chart key={each.server} stats={each} period={all} />);
          }}
        </Await>
      </div>
    </section>
  );
}

/** The daemon sums up only so many calls, and then says that its period starts later. */
function cutShort({ from, to }: Stats, period: number): boolean {
  return between(from, to) < period * 0.9;
}

function Chart({ stats, period }: { stats: ServerStats; period: Stats }) {
  const { server, buckets, calls, faults, errors, p50Ms, p95Ms } = stats;
  const slowest = Math.max(...buckets.map((bucket) => bucket.p95Ms));
  const busiest = Math.max(...buckets.map((bucket) => bucket.calls));
  const codes = Object.entries(stats.codes).map(([code, n]) => `${code}: ${n}`);
  return (
    <figure class="chart">
      <figcaption>
        <Link href={`/calls?server=${encodeURIComponent(server)}`}>{server}</Link>
        <span class="hint">{count(calls, "call")}</span>
      </figcaption>
      <p class="legend">
        <span class="moving">p50: {duration(p50Ms)}</span>
        <span class="moving faint">p95: {duration(p95Ms)}</span>
      </p>
      <Bars
        label={`Latency of ${server}, at most ${duration(slowest)} at p95`}
        buckets={buckets}
        top={slowest}
        layers={(b) => ({ "moving faint": b.p95Ms, moving: b.p50Ms })}
      />
      <p class="legend">
        <span class="bad" title={codes.join("\n")}>
          {count(faults, "fault")}
        </span>
        <span class="warn">{count(errors, "tool error")}</span>
      </p>
      <Bars
        label={`Calls to ${server}, at most ${compact(busiest)} a bar, and their faults`}
        buckets={buckets}
        top={busiest}
        layers={(b) => ({ "muted faint": b.calls, warn: b.errors && b.faults + b.errors, bad: b.faults })}
      />
      <p class="axis">
        <span>{clock(period.from)}</span>
        <span>{clock(period.to)}</span>
      </p>
    </figure>
  );
}

interface BarsProps {
  label: string;
  buckets: Tally[];
  top: number;
  /** The heights to draw for a bucket, by class, back to front. */
  layers: (bucket: Tally) => Record<string, number>;
}

function Bars({ label, buckets, top, layers }: BarsProps) {
  return (
    <div class="bars" role="img" aria-label={label}>
      {buckets.map((bucket, i) => (
        <span key={i} title={caption(bucket)}>
          {Object.entries(layers(bucket)).map(
            ([kind, value]) =>
              value > 0 && <span key={kind} class={kind} style={{ height: `${(100 * value) / top}%` }} />,
          )}
        </span>
      ))}
    </div>
  );
}

function caption({ calls, faults, p50Ms, p95Ms }: Tally): string | undefined {
  if (!calls) return undefined;
  return `${count(calls, "call")}, ${count(faults, "fault")}\np50 ${duration(p50Ms)}, p95 ${duration(p95Ms)}`;
}
