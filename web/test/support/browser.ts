import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** Options to launch the Chromium that CHROMIUM names, or else the one on PATH, with no traffic of its own. */
export const launchOptions = {
  executablePath:
    process.env.CHROMIUM ??
    process.env.PATH?.split(delimiter)
      .map((folder) => join(folder, "chromium"))
      .find(existsSync),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
};
