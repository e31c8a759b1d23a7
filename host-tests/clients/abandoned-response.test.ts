import assert from "node:assert/strict";
import { test } from "node:test";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { DEFAULT_CONFIG, startDoorward, startHttpServer } from "./servers.ts";

const MESSAGE = { jsonrpc: "2.0", id: 1 };

// Without its development proxy, workerd leaves some abandoned responses to the garbage collector. Large events make
// the collector run often.
test("abandoned responses do not abort the server", { timeout: 120_000 }, async (t) => {
  const event = `data: ${JSON.stringify({ ...MESSAGE, result: { text: "x".repeat(1e6) } })}\n\n`;
  const upstream = await startHttpServer((_, response) => {
    response.setHeader("Content-Type", "text/event-stream").end(event);
  });
  t.after(upstream.stop);
  const config = `${DEFAULT_CONFIG}
    [doors."/long"]
    kind = "mcp"
    upstream = "${upstream.origin}"
    tools."*" = { scope = "eval:read" }`;
  const doorward = await startDoorward(config, {}, ["--direct"]);
  t.after(doorward.stop);
  const browser = await launchChromium();
  t.after(() => browser.close());
  const token = await (await BrowserUser.create(browser, "ada@example.com")).grantToken(doorward.origin, "eval:read");
  const request = {
    method: "POST",
    headers: {
      Authorization: `Bearer ${token}`,
      "Content-Type": "application/json",
      Accept: "application/json, text/event-stream",
    },
    body: JSON.stringify({ ...MESSAGE, method: "tools/call", params: { name: "read" } }),
  };
  const callTool = async (signal) => (await fetch(`${doorward.origin}/long`, { ...request, signal })).text();

  const sendAbortedCalls = async () => {
    for (let index = 0; index < 120; index++) await callTool(AbortSignal.timeout(1 + (index % 60))).catch(() => {});
  };
  await Promise.all([sendAbortedCalls(), sendAbortedCalls(), sendAbortedCalls(), sendAbortedCalls()]);
  for (let index = 0; index < 100; index++) assert.ok((await callTool()).length > 1e6);
  assert.doesNotMatch((await doorward.stop()).output, /Critical error/);
});
