// Exposes a stdio MCP server over Streamable HTTP, with one process for each session.

import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { startHttpServer } from "./servers.ts";
import { ROOT } from "./subprocess.ts";

/** Serves the program `name` of `node_modules/.bin`, run with `args`. Returns its `url` and a `stop` function. */
export async function serveStdioServer(name, args) {
  const [sessions, processes] = [new Map(), []];
  const openSession = async () => {
    const program = join(ROOT, "node_modules/.bin", name);
    const stdio = new StdioClientTransport({ command: process.execPath, args: [program, ...args], stderr: "ignore" });
    const http = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, http),
    });
    http.onmessage = (message) => stdio.send(message);
    stdio.onmessage = (message) => http.send(message).catch(() => {});
    processes.push(stdio);
    await stdio.start();
    return http;
  };
  const server = await startHttpServer(async (request, response) => {
    const session = sessions.get(request.headers["mcp-session-id"]) ?? (await openSession());
    await session.handleRequest(request, response);
  });
  const stop = () => Promise.all([server.stop(), ...processes.map((stdio) => stdio.close())]);
  return { url: `${server.origin}/mcp`, stop };
}
