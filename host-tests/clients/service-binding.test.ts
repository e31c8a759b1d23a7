import assert from "node:assert/strict";
import { test } from "node:test";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { DEFAULT_CONFIG, HOST, startWorker } from "./servers.ts";

const DOOR_CONFIG = `
[doors."/bound"]
kind = "http"
upstream = "http://127.0.0.1:1/v1"
binding = "PRIVATE_API"
routes."GET /evals" = { scope = "eval:read" }`;

const skip = HOST === "spin" && "SKIPPED: only Cloudflare has service bindings";

test("a door reaches its upstream through a service binding", { skip }, async (t) => {
  const PRIVATE_API = (request) => new Response(`${request.url} for ${request.headers.get("Doorward-Email")}`);
  const { origin, stop } = await startWorker(DEFAULT_CONFIG + DOOR_CONFIG, { serviceBindings: { PRIVATE_API } });
  t.after(stop);
  const browser = await launchChromium();
  t.after(() => browser.close());

  const token = await (await BrowserUser.create(browser, "ada@example.com")).grantToken(origin, "eval:read");
  const response = await fetch(`${origin}/bound/evals`, { headers: { Authorization: `Bearer ${token}` } });
  assert.equal(await response.text(), "http://127.0.0.1:1/v1/evals for ada@example.com");
});
