import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { DEFAULT_CONFIG, startDoorward, startHttpServer } from "./servers.ts";

test("call is logged when the caller disconnects before the response", {
  timeout: 120_000,
}, async (t) => {
  const upstreamResponse = Promise.withResolvers();
  const upstream = await startHttpServer((_, response) => upstreamResponse.resolve(response));
  t.after(upstream.stop);
  const config = `${DEFAULT_CONFIG.replace("calls = false", "calls = true")}
    [doors."/slow"]
    kind = "http"
    upstream = "${upstream.origin}"
    routes."POST /wipe" = { scope = "eval:read" }`;
  const doorward = await startDoorward(config, {}, ["--direct"]);
  t.after(doorward.stop);
  const browser = await launchChromium();
  t.after(() => browser.close());
  const token = await (await BrowserUser.create(browser, "ada@example.com")).grantToken(doorward.origin, "eval:read");

  const clientRequest = request(`${doorward.origin}/slow/wipe`, {
    method: "POST",
    headers: { Authorization: `Bearer ${token}` },
  });
  clientRequest.end();
  const response = await upstreamResponse.promise;
  clientRequest.socket.resetAndDestroy();
  await once(clientRequest, "error");
  // These delays let the host detect the disconnect, and then write the log entry.
  await setTimeout(500);
  response.writeHead(202).end();
  await setTimeout(2000);
  assert.match((await doorward.stop()).output, /"event":"call".*"route":"\/slow\/wipe".*"status":202/);
});
