// A plain MCP server that stores shared notes in memory. It has one API key, and no accounts or scopes.

import { createHash, timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { type CallToolResult, createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";

const apiKey = process.env.NOTES_API_KEY;
if (!apiKey) {
  console.error("Set NOTES_API_KEY to the bearer token that callers must send.");
  process.exit(1);
}

const notes: string[] = [];

function createNotesServer(): McpServer {
  const server = new McpServer({ name: "notes", version: "1.0.0" });
  server.registerTool("list_notes", { description: "List every note" }, () => buildTextResult(JSON.stringify(notes)));
  server.registerTool(
    "add_note",
    { description: "Add a note", inputSchema: z.object({ text: z.string().min(1) }) },
    ({ text }) => buildTextResult(`Added note ${notes.push(text)}.`),
  );
  server.registerTool("erase_notes", { description: "Erase every note" }, () => {
    notes.length = 0;
    return buildTextResult("Erased every note.");
  });
  return server;
}

function buildTextResult(text: string): CallToolResult {
  return { content: [{ type: "text", text }] };
}

/** Compares SHA-256 digests, because `timingSafeEqual` requires inputs of equal length. */
function hasValidKey(authorization = ""): boolean {
  const hashText = (text: string) => createHash("sha256").update(text).digest();
  return timingSafeEqual(hashText(authorization), hashText(`Bearer ${apiKey}`));
}

const serveMcp = toNodeHandler(createMcpHandler(createNotesServer));
const http = createServer((request, response) => {
  if (!hasValidKey(request.headers.authorization)) response.writeHead(401, { "WWW-Authenticate": "Bearer" }).end();
  else if (request.url !== "/mcp") response.writeHead(404).end();
  else serveMcp(request, response);
});
http.listen(Number(process.env.PORT ?? 9001), "127.0.0.1", () => {
  console.log(`The notes server is ready at http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp`);
});
