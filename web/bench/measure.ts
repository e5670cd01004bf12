// Measures the app in Chromium against the daemon at WAYBILL_URL, and prints the figures as JSON. The benchmark runs it.
//
//   node bench/measure.ts --long CONVERSATION --stream MESSAGE
//
// The conversation is a long one, and the message makes the daemon's model stream for some seconds.
import { parseArgs } from "node:util";
import { chromium, type Page } from "@playwright/test";
import { launchOptions } from "../test/support/browser.ts";

const { long, stream } = parseArgs({ options: { long: { type: "string" }, stream: { type: "string" } } }).values;
const { WAYBILL_URL: base, WAYBILL_TOKEN: token } = process.env;
if (!long || !stream || !base || !token)
  throw new Error("set WAYBILL_URL and WAYBILL_TOKEN, and give --long and --stream");

const rounds = 5;
const patienceMs = 120_000;
const frameMs = 1000 / 60;

/** Opens a login link with an empty cache, and adds up the app's files as they came over the wire. */
async function firstLoad(page: Page, link: string): Promise<number> {
  await page.goto(link, { waitUntil: "networkidle" });
  return page.evaluate(() =>
    (["navigation", "resource"].flatMap((type) => performance.getEntriesByType(type)) as PerformanceResourceTiming[])
      .filter(({ name }) => !name.includes("/api/"))
      .reduce((sum, { encodedBodySize }) => sum + encodedBodySize, 0),
  );
}

/** The median time from going to a path until what it shows is painted, each time in a newly loaded app. */
async function timeToShow(page: Page, path: string, selector: string): Promise<number> {
  const times = [];
  for (let i = 0; i < rounds; i++) {
    await page.goto("/", { waitUntil: "networkidle" });
    times.push(await page.evaluate(show, { path, selector }));
  }
  console.error(`${path}: ${times.map(Math.round).join(", ")} ms`);
  return times.sort((a, b) => a - b)[rounds >> 1] ?? NaN;
}

async function show({ path, selector }: { path: string; selector: string }): Promise<number> {
  const start = performance.now();
  history.pushState(null, "", path);
  do await new Promise(requestAnimationFrame);
  while (!document.querySelector(selector));
  await new Promise((resolve) => setTimeout(resolve)); // The frame has been laid out and painted by the next task.
  return performance.now() - start;
}

/** The gaps between frames for as long as an answer streams. */
async function frameGaps(): Promise<number[]> {
  const streaming = () => document.querySelector("[aria-busy=true] .prose");
  const frame = () => new Promise(requestAnimationFrame);
  while (!streaming()) await frame();
  const gaps = [];
  for (let last = await frame(); streaming();) {
    const now = await frame();
    gaps.push(now - last);
    last = now;
  }
  return gaps;
}

const browser = await chromium.launch(launchOptions);
// Closing the browser fails whatever is waiting for something that will never show.
setTimeout(() => void browser.close(), patienceMs).unref();
try {
  const page = await browser.newPage({ baseURL: base, viewport: { width: 1280, height: 800 } });
  const login = await fetch(`${base}/api/logins`, { method: "POST", headers: { Authorization: `Bearer ${token}` } });
  const firstLoadBytes = await firstLoad(page, ((await login.json()) as { url: string }).url);
  const callsPageMs = await timeToShow(page, "/calls", "tbody tr");
  const openMs = await timeToShow(page, `/c/${long}`, ".message");

  await page.waitForLoadState("networkidle");
  const box = page.getByRole("textbox", { name: "Message", exact: true });
  await box.fill(stream);
  const [gaps] = await Promise.all([page.evaluate(frameGaps), box.press("Enter")]);
  const frames = gaps.reduce((sum, gap) => sum + Math.max(1, Math.round(gap / frameMs)), 0);
  console.log(JSON.stringify({ firstLoadBytes, openMs, callsPageMs, frames, droppedFrames: frames - gaps.length }));
} finally {
  await browser.close();
}
