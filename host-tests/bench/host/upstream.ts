// A mock upstream that responds immediately, for use as an API and as an MCP server.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

const RESPONSE_BODY = JSON.stringify({
  jsonrpc: "2.0",
  id: 1,
  result: { content: [{ type: "text", text: "x".repeat(200) }] },
});

/** Starts the upstream. `doorConfig` is the TOML of an HTTP door at `/v1` and an MCP door at `/tools` that use it. */
export async function startUpstream() {
  const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
    const headers = { "Content-Type": "application/json", "Content-Length": RESPONSE_BODY.length };
    request.resume().on("end", () => response.writeHead(200, headers).end(RESPONSE_BODY));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const doorConfig = `
    [doors."/v1"]
    kind = "http"
    upstream = "${origin}"
    routes."GET /evals" = { scope = "eval:read" }

    [doors."/tools"]
    kind = "mcp"
    upstream = "${origin}/mcp"
    tools."get_*" = { scope = "eval:read", cost = "read" }
  `;
  return { origin, doorConfig, stop: () => server.close().closeAllConnections() };
}
