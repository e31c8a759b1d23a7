// Serves an MCP server of the official SDK, in the 2025 revisions (with sessions and event streams) and in 2026-07-28.

import { randomUUID } from "node:crypto";
import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  createMcpHandler,
  isLegacyRequest,
  localhostAllowedOrigins,
  originValidationResponse,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import { startHttpServer } from "./servers.ts";

/** Serves the servers that `createServer` returns on a loopback port. `sessionsOnly` disables revision 2026-07-28. */
export async function serveMcp(createServer, { sessionsOnly = false } = {}) {
  const statelessHandler = createMcpHandler(createServer, { legacy: "reject" });
  const sessions = new Map();

  async function handleSessionRequest(request) {
    const id = request.headers.get("Mcp-Session-Id");
    if (id) return sessions.get(id)?.handleRequest(request) ?? new Response(null, { status: 404 });
    const transport = new WebStandardStreamableHTTPServerTransport({
      eventStore: createEventStore(),
      retryInterval: 100,
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, transport),
      onsessionclosed: (id) => sessions.delete(id),
    });
    await createServer({ era: "legacy" }).connect(transport);
    return transport.handleRequest(request);
  }

  const fetch = async (request) =>
    originValidationResponse(request, localhostAllowedOrigins()) ??
    (sessionsOnly || (await isLegacyRequest(request))
      ? handleSessionRequest(request)
      : statelessHandler.fetch(request));
  const { origin, stop } = await startHttpServer(toNodeHandler({ fetch }));
  return { url: `${origin}/mcp`, sessions, notify: statelessHandler.notify, stop };
}

/** Returns a store from which a client can resume a stream. An event's id is its 1-based index in the session. */
function createEventStore() {
  const events = [];
  return {
    storeEvent: async (stream, message) => String(events.push({ stream, message })),
    async replayEventsAfter(lastId, { send }) {
      const { stream } = events[lastId - 1];
      for (const [index, event] of events.entries()) {
        if (index >= lastId && event.stream === stream) await send(String(index + 1), event.message);
      }
      return stream;
    },
  };
}

/** Returns a tool result whose only content is `text`. */
export function buildTextResult(text) {
  return { content: [{ type: "text", text }] };
}

/** Sends a progress notification for the request that a tool is handling. */
export function reportProgress({ mcpReq }, progress, total) {
  const { progressToken } = mcpReq._meta;
  return mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress, total } });
}
