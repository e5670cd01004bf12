import { readFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { button, card, choose, sidebar, test } from "./support/fixtures.ts";
import { serveBehindOAuth } from "./support/oauth.ts";

test.describe("with no server", () => {
  test.use({ rules: "no depot" });

  test("a server is added, mended, restarted, disabled and removed", async ({ app, daemon }) => {
    await app.getByRole("link", { name: "Add one here" }).click();
    await button(app, "Add a server").click();
    await app.getByRole("textbox", { name: /^Name/ }).fill("depot");
    await app.getByRole("textbox", { name: "Command" }).fill("no-such-program --flag");
    await button(app, "Add").click();
    await app.getByRole("link", { name: "depot" }).click();
    const stamp = app.locator(".sheet .stamp");
    await expect(stamp).toHaveText("Failed");
    await expect(app.locator(".fault")).toContainText("no-such-program");

    await choose(app, "Server actions", "Edit…");
    await app.getByLabel("Entry").fill("{ broken");
    await button(app, "Save").click();
    await expect(app.getByRole("alert")).toContainText("not valid JSON");
    await app.getByLabel("Entry").fill(JSON.stringify(daemon.depot()));
    await button(app, "Save").click();
    await expect(stamp).toHaveText("Ready");
    await expect(app.locator(".boxes")).toContainText(/Revision\d{4}-\d\d-\d\d/);

    await button(app, "Restart").click();
    await expect(app.locator(".boxes")).toContainText("Restarts1");
    await app.getByRole("radio", { name: "Stderr" }).check();
    await expect(app.getByText("depot is open")).toBeVisible();
    await choose(app, "Server actions", "Disable");
    await expect(stamp).toHaveText("Disabled");
    await choose(app, "Server actions", "Remove…");
    await button(app, "Remove").click();
    await expect(app.getByText("No servers yet")).toBeVisible();
  });
});

test("a tool is tried from a form made of its schema, under the rule that is set for it", async ({ app, daemon }) => {
  await sidebar(app).getByRole("link", { name: "Servers" }).click();
  await app.getByRole("link", { name: "depot" }).click();
  await button(app, "Try book_pickup").click();
  await app.getByLabel("address").fill("Quay 4");
  await app.getByLabel("kilos").fill(".5");
  await app.getByLabel("service").selectOption("express");
  await app.getByLabel("fragile").selectOption("No");
  await button(app, "Call").click();
  await expect(card(app, "book_pickup")).toContainText("Booked for Quay 4.");
  expect(daemon.bookings()).toEqual([{ address: "Quay 4", kilos: 0.5, service: "express", fragile: false }]);
  await app.keyboard.press("Escape");
  await expect(button(app, "Try book_pickup")).toBeFocused();

  await app.getByLabel("Rule for book_pickup").selectOption("deny");
  await expect.poll(() => readFileSync(daemon.configFile, "utf8")).toMatch(/"book_pickup":\s*"deny"/);
  await button(app, "Try book_pickup").click();
  await app.getByLabel("address").fill("Quay 5");
  await button(app, "Call").click();
  await expect(card(app, "book_pickup").locator(".stamp")).toHaveText("Denied");
});

test.describe("with a server that wants a login", () => {
  test.use({ rules: "no depot" });

  test("the login button leads through OAuth to its tools", async ({ app, daemon }) => {
    const crm = await serveBehindOAuth();
    await daemon.request("POST", "/api/servers", { name: "crm", entry: { url: crm.url } });
    await app.goto(`${daemon.url}/servers/crm`);
    await expect(app.locator(".sheet .stamp")).toHaveText("Needs login");
    await button(app, "Log in").click();
    await expect(button(app, "Try find_customer")).toBeVisible();
    await choose(app, "Server actions", "Log out");
    await expect(button(app, "Log in")).toBeVisible();
    crm.stop();
  });
});

test("the first run says what is missing, and leads to the demo", async ({ app, context, daemon }) => {
  await daemon.forgetEverything();
  await expect(app.locator(".first-run")).toContainText("ANTHROPIC_API_KEY");
  const opened = context.waitForEvent("page");
  await button(app, "Try the demo").click();
  await expect(sidebar(await opened).getByText("Demo", { exact: true })).toBeVisible();
});
