import { defineConfig } from "@playwright/test";
import { launchOptions } from "./test/support/browser.ts";

export default defineConfig({
  testDir: "test",
  globalSetup: "./test/support/build.ts",
  workers: 1,
  forbidOnly: !!process.env.CI,
  reporter: "list",
  // These only turn a hang into a report.
  timeout: 120_000,
  expect: { timeout: 30_000 },
  use: { launchOptions, actionTimeout: 30_000, viewport: { width: 1280, height: 800 }, reducedMotion: "reduce" },
});
