import { execFileSync } from "node:child_process";
import { join } from "node:path";

const root = join(import.meta.dirname, "../../..");
const bin = join(root, ".cache", "web");

export const binaries = { waybill: join(bin, "waybill"), model: join(bin, "model") };

/** Builds Waybill, with the bundle that is in dist now, and the scripted model. */
export default function build() {
  const packages = ["./cmd/waybill", "./web/test/model"];
  execFileSync("go", ["build", "-ldflags=-s -w", "-o", `${bin}/`, ...packages], { cwd: root, stdio: "inherit" });
}
