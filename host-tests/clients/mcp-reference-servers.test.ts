// Tests roots, tasks and output schemas with the MCP reference servers behind a door.

import assert from "node:assert/strict";
import { mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CallToolResultSchema, ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { buildBearerHeader, HttpSession } from "../bench/host/http-session.ts";
import { DEFAULT_CONFIG, startDoorward } from "./servers.ts";
import { serveStdioServer } from "./stdio-bridge.ts";
import { createTemporaryDirectory } from "./subprocess.ts";

const TEST_OPTIONS = { timeout: 90_000 };
const directory = realpathSync(createTemporaryDirectory());
const [sharedFile, privateFile] = ["shared", "private"].map((name) => {
  mkdirSync(join(directory, name));
  writeFileSync(join(directory, name, "file.txt"), `${name} text`);
  return join(directory, name, "file.txt");
});

const filesystem = await serveStdioServer("mcp-server-filesystem", [join(directory, "shared")]);
after(filesystem.stop);
const everything = await serveStdioServer("mcp-server-everything", ["stdio"]);
after(everything.stop);
const doorward = await startDoorward(`${DEFAULT_CONFIG.replace(/writes_per_minute = \d+/, "writes_per_minute = 0")}
  [doors."/files"]
  kind = "mcp"
  upstream = "${filesystem.url}"
  tools.read_text_file = { scope = "eval:read", cost = "read" }
  tools.write_file = { scope = "eval:read" }
  methods."*" = { scope = "eval:read", cost = "read" }
  methods."roots/list" = { scope = "eval:write", cost = "read" }
  [doors."/everything"]
  kind = "mcp"
  upstream = "${everything.url}"
  tools.simulate-research-query = { scope = "eval:read", cost = "read" }`);
after(doorward.stop);
const session = await HttpSession.createOwner(doorward.origin);

async function connectClient(t, path, scope, capabilities = {}) {
  const client = new Client({ name: "test", version: "1.0.0" }, { capabilities });
  const roots = [{ uri: pathToFileURL(directory).href }];
  if (capabilities.roots) client.setRequestHandler(ListRootsRequestSchema, () => ({ roots }));
  const requestInit = { headers: buildBearerHeader(await session.createKey(scope)) };
  await client.connect(new StreamableHTTPClientTransport(new URL(path, doorward.origin), { requestInit }));
  t.after(() => client.close());
  return client;
}

/** Notifies the server of the client's roots up to `attemptCount` times, and returns whether it read `privateFile`. */
async function tryToReadPrivateFile(client, attemptCount) {
  for (let attempt = 0; attempt < attemptCount; attempt++) {
    await client.sendRootsListChanged();
    await setTimeout(200);
    if (!(await client.callTool({ name: "read_text_file", arguments: { path: privateFile } })).isError) return true;
  }
  return false;
}

test("client roots extend server-filesystem's access only with the rule's scope", TEST_OPTIONS, async (t) => {
  const capabilities = { roots: { listChanged: true } };
  assert.ok(await tryToReadPrivateFile(await connectClient(t, "/files", "eval:write", capabilities), 100));

  const reader = await connectClient(t, "/files", "eval:read", capabilities);
  // This key lacks the rule's scope, so its notification is dropped. The loop also sends forged `roots/list` responses.
  for (let id = 0; id < 3; id++) {
    const response = { jsonrpc: "2.0", id, result: { roots: [{ uri: pathToFileURL(directory).href }] } };
    await assert.rejects(reader.transport.send(response), /roots\/list/);
  }
  assert.ok(!(await tryToReadPrivateFile(reader, 5)));
  const { content } = await reader.callTool({ name: "read_text_file", arguments: { path: sharedFile } });
  assert.equal(content[0].text, "shared text");
});

test("rate-limited tool with an outputSchema returns the retry delay", TEST_OPTIONS, async (t) => {
  const client = await connectClient(t, "/files", "eval:read");
  assert.ok((await client.listTools()).tools.find(({ name }) => name === "write_file").outputSchema);
  const { isError, content } = await client.callTool({
    name: "write_file",
    arguments: { path: sharedFile, content: "" },
  });
  assert.ok(isError);
  assert.match(content[0].text, /Retry in \d+ seconds/);
});

test("server-everything task requires only its tool's rule, and is private", TEST_OPTIONS, async (t) => {
  const [client, otherClient] = [
    await connectClient(t, "/everything", "eval:read"),
    await connectClient(t, "/everything", "eval:read"),
  ];
  await client.listTools();
  const call = { name: "simulate-research-query", arguments: { topic: "doors" } };
  const messages = await Array.fromAsync(
    client.experimental.tasks.callToolStream(call, CallToolResultSchema, { task: {} }),
  );
  assert.equal(messages.at(-1).type, "result", JSON.stringify(messages.at(-1)));
  assert.match(messages.at(-1).result.content[0].text, /doors/);
  const { taskId } = messages[0].task;
  assert.deepEqual(
    (await client.experimental.tasks.listTasks()).tasks.map((task) => task.taskId),
    [taskId],
  );
  await assert.rejects(otherClient.experimental.tasks.getTask(taskId), /task not found/);
});
