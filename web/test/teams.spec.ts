import { expect } from "@playwright/test";
import { answers, button, send, sidebar, signIn, test } from "./support/fixtures.ts";

test("a member sees only their own, is offered no admin's controls, and is signed out with their token", async ({
  app,
  daemon,
}) => {
  await daemon.converse("The first owner's plans");
  await expect(sidebar(app).getByText("The first owner's plans")).toBeVisible();
  const terms = { owner: "ada", allow: ["depot/track_*"] };
  const { id, secret } = await daemon.request<{ id: string; secret: string }>("POST", "/api/tokens", terms);
  const login = await app.request.post(`${daemon.url}/api/logins`, { headers: { Authorization: `Bearer ${secret}` } });
  await app.goto("about:blank");
  await signIn(app, ((await login.json()) as { url: string }).url);

  await send(app, "Hello");
  await expect(answers(app)).toHaveCount(1);
  await expect(sidebar(app).getByText("Hello")).toBeVisible();
  await expect(sidebar(app).getByText("The first owner's plans")).toBeHidden();

  await app.goto(`${daemon.url}/servers`);
  const depot = app.getByRole("link", { name: "depot" });
  await expect(depot).toBeVisible();
  await expect(button(app, "Add a server")).toBeHidden();
  await depot.click();
  await expect(app.locator(".tools .call-name")).toHaveText(["track_parcel"]);
  await expect(app.getByRole("combobox").or(app.getByRole("radio", { name: "Doctor" }))).toHaveCount(0);
  await button(app, "Server actions").click();
  await expect(app.getByRole("menuitem")).toHaveText(["Show its calls"]);

  await daemon.request("DELETE", `/api/tokens/${id}`);
  await expect(app.getByText("Sign in from your terminal")).toBeVisible();
  await expect(app.locator(".tools")).toBeHidden();
});
