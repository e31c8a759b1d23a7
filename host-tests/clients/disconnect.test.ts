import { once } from "node:events";
import { createServer, get } from "node:http";
import { test } from "node:test";
import { Agent } from "./agent.ts";
import { BrowserUser, launchChromium } from "./browser-user.ts";
import { DEFAULT_CONFIG, startDoorward } from "./servers.ts";

// An MCP client cancels a request by closing its stream.
test("caller's disconnect closes the upstream request", { timeout: 120_000 }, async (t) => {
  const upstream = createServer((_, response) =>
    response.writeHead(200, { "Content-Type": "text/event-stream" }).write(":\n\n"),
  );
  await once(upstream.listen(0, "127.0.0.1"), "listening");
  t.after(() => upstream.close().closeAllConnections());
  const doorward = await startDoorward(`${DEFAULT_CONFIG}
    [doors."/quiet"]
    kind = "http"
    upstream = "http://127.0.0.1:${upstream.address().port}"
    routes."GET /" = { scope = "eval:read" }`);
  t.after(doorward.stop);
  const browser = await launchChromium();
  t.after(() => browser.close());
  const grant = await new Agent(doorward.origin).startDeviceGrant();
  await (await BrowserUser.create(browser, "ada@example.com")).approve(grant.verification_uri, grant.user_code);
  const headers = { Authorization: `Bearer ${(await grant.poll()).access_token}` };

  /**
   * Reads the first event so that the stream is idle, calls `disconnect`, and waits for the upstream request to close.
   */
  async function assertUpstreamCloses(disconnect) {
    const upstreamRequest = once(upstream, "request");
    const [response] = await once(get(`${doorward.origin}/quiet`, { headers }), "response");
    await once(response, "data");
    response.on("error", () => {});
    const [, stream] = await upstreamRequest;
    const closed = once(stream, "close", { signal: AbortSignal.timeout(20_000) });
    disconnect(response.socket, stream);
    await closed;
  }

  await t.test("immediately, if the connection is reset", () =>
    assertUpstreamCloses((socket) => socket.resetAndDestroy()),
  );
  // workerd treats a FIN as a half-close, after which the caller can still receive.
  await t.test("at the upstream's next event, if the connection is closed", () =>
    assertUpstreamCloses((socket, stream) => socket.destroy().on("close", () => stream.write(":\n\n"))),
  );
});
