// Tests that one caller cannot exhaust an isolate's 128 MB. Each test runs in a new workerd process.

import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { join } from "node:path";
import { json as readJson, text as readText } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { buildConfig, defineMemoryProbeWorker, startCluster } from "../bench/host/cluster.ts";
import {
  buildBearerHeader,
  buildFormRequest,
  buildJsonRequest,
  HttpSession,
  runConcurrently,
} from "../bench/host/http-session.ts";
import { HOST, startHttpServer } from "./servers.ts";
import { ROOT } from "./subprocess.ts";

const MAX_MEMORY_MB = 64;
const TEST_OPTIONS = {
  timeout: 240_000,
  skip: HOST !== "cloudflare" && "SKIPPED: only a Worker has this memory limit",
};
const LARGE_TEXT = "x".repeat(4_000_000);

function createMessage(method, params) {
  return JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
}

const LARGE_CALL = Buffer.from(createMessage("tools/call", { name: "write", arguments: { text: LARGE_TEXT } }));

/**
 * Starts Doorward in front of `handleMessage`, at the MCP door `/tools` and the A2A door `/agent`.
 * With `boundUpstream`, the doors call that Worker through a service binding instead.
 */
async function startGateway(t, handleMessage, boundUpstream = undefined) {
  const upstream = await startHttpServer(async (incoming, response) => {
    const sendResult = (result) =>
      response.setHeader("Content-Type", "application/json").end(JSON.stringify({ jsonrpc: "2.0", id: 1, result }));
    const message = await readJson(incoming).catch(() => undefined);
    if (message) handleMessage(message, sendResult, response);
  });
  t.after(upstream.stop);
  const target = `upstream = "${upstream.origin}"\n${boundUpstream ? 'binding = "UPSTREAM"' : ""}`;
  const doors = `
    [doors."/tools"]
    kind = "mcp"
    ${target}
    tools."*" = { scope = "agent:execute" }
    [doors."/agent"]
    kind = "a2a"
    ${target}`;
  const probe = defineMemoryProbeWorker(buildConfig({}, doors));
  const boundProbe = (...parameters) => ({ ...probe(...parameters), serviceBindings: { UPSTREAM: "boundUpstream" } });
  const cluster = await startCluster(boundUpstream ? { worker: boundProbe, boundUpstream } : { worker: probe });
  const openRequests = [];
  t.after(async () => {
    for (const outgoing of openRequests) outgoing.destroy();
    await cluster.stop();
  });
  const session = await HttpSession.createOwner(cluster.origins.worker);
  const createKey = await session.createKeyFactory("agent:execute", "agent:read");
  const token = await createKey();
  return {
    session,
    token,
    createKey,
    /** Starts a POST on a new connection. The `response` promise never rejects. */
    startPost(path, key, headers = {}) {
      const allHeaders = {
        ...buildBearerHeader(key),
        "Content-Type": "application/json",
        "A2A-Version": "1.0",
        ...headers,
      };
      const outgoing = request(session.origin + path, { method: "POST", headers: allHeaders, agent: false });
      openRequests.push(outgoing.on("error", () => {}));
      const response = once(outgoing, "response").then(
        ([incoming]) => incoming.on("error", () => {}),
        () => undefined,
      );
      return { outgoing, response };
    },
    async assertMemoryIsBounded() {
      const megabytes = Number((await session.send({ path: "/memory" })).text) / 1e6;
      t.diagnostic(`peak WASM memory: ${megabytes.toFixed(1)} MB`);
      assert.ok(megabytes <= MAX_MEMORY_MB, `${megabytes} MB`);
      await session.send({ path: "/api/me", headers: buildBearerHeader(await createKey()) });
    },
  };
}

function createIdleStreamWorker(event) {
  const modules = [{ type: "ESModule", path: join(ROOT, "host-tests/bench/host/workers/idle-stream.js") }];
  return (name) => ({ name, modules, modulesRoot: ROOT, compatibilityDate: "2026-01-01", bindings: { EVENT: event } });
}

/** Returns the status of each request. A rejected upload may instead lose its connection. */
async function sendLargeCalls(gateway, keys, count) {
  return runConcurrently(count, count, async (index) => {
    const { outgoing, response } = gateway.startPost("/tools", keys[index % keys.length]);
    outgoing.end(LARGE_CALL);
    const incoming = await response;
    if (incoming?.statusCode === 503) assert.equal(incoming.headers["retry-after"], "1");
    return incoming?.resume().statusCode;
  });
}

for (const scale of [1, 10]) {
  for (const isRevoked of [true, false]) {
    test(
      `${32 * scale} unfinished 4 MB uploads of a ${isRevoked ? "revoked" : "valid"} key stay within the memory limit`,
      TEST_OPTIONS,
      async (t) => {
        const gateway = await startGateway(t, assert.fail);
        if (isRevoked) await gateway.session.send(buildFormRequest("/oauth/revoke", { token: gateway.token }));
        const statuses = [];
        for (let index = 0; index < 32 * scale; index++) {
          const headers = index % 2 ? { "Content-Length": LARGE_CALL.length } : {};
          const { outgoing, response } = gateway.startPost("/tools", gateway.token, headers);
          outgoing.write(LARGE_CALL.subarray(0, -1));
          response.then((incoming) => statuses.push(incoming?.statusCode));
        }
        // With a valid key, the server reads two bodies and waits for their last byte.
        while (statuses.length < 32 * scale - (isRevoked ? 0 : 2)) {
          await setTimeout(100, undefined, { signal: t.signal });
        }
        assert.deepEqual(new Set(statuses.filter(Boolean)), new Set([isRevoked ? 401 : 503]));
        await gateway.assertMemoryIsBounded();
      },
    );
  }

  test(`${15 * scale} valid 4 MB calls of five keys stay within the memory limit`, TEST_OPTIONS, async (t) => {
    const gateway = await startGateway(t, async ({ params }, sendResult) => {
      assert.equal(params.arguments.text.length, LARGE_TEXT.length);
      await setTimeout(200);
      sendResult({});
    });
    const statuses = await sendLargeCalls(gateway, await runConcurrently(5, 1, gateway.createKey), 15 * scale);
    const successCount = statuses.filter((status) => status === 200).length;
    t.diagnostic(`${successCount} passed`);
    assert.ok(successCount >= 4 && statuses.every((status) => [200, 503, undefined].includes(status)), `${statuses}`);
    await gateway.assertMemoryIsBounded();
  });

  test(
    `${scale} ListTasks of twenty 1 MB tasks, with and without artifacts, stay within the memory limit`,
    TEST_OPTIONS,
    async (t) => {
      const gateway = await startGateway(t, ({ method, params }, sendResult) =>
        sendResult(
          method === "GetTask" ? { id: params.id, artifacts: [LARGE_TEXT.slice(0, 1e6)] } : { task: params.metadata },
        ),
      );
      const headers = { ...buildBearerHeader(gateway.token), "A2A-Version": "1.0" };
      const callAgent = (method, params) =>
        gateway.session.sendUnchecked(buildJsonRequest("/agent", JSON.parse(createMessage(method, params)), headers));
      await runConcurrently(20, 1, (index) => callAgent("SendMessage", { metadata: { id: `task-${index}` } }));
      const countTasks = async (includeArtifacts, pageToken = "") => {
        const response = await callAgent("ListTasks", { includeArtifacts, pageToken });
        assert.equal(response.status, 200, response.text.slice(0, 500));
        const { tasks, nextPageToken } = JSON.parse(response.text).result;
        return tasks.length + (nextPageToken ? await countTasks(includeArtifacts, nextPageToken) : 0);
      };
      for (const includeArtifacts of [false, true]) {
        assert.deepEqual(
          await runConcurrently(scale, scale, () => countTasks(includeArtifacts)),
          Array(scale).fill(20),
        );
      }
      await gateway.assertMemoryIsBounded();
    },
  );

  for (const [path, method] of [
    ["/tools", "tools/call"],
    ["/agent", "SendStreamingMessage"],
  ]) {
    test(`${700 * scale} idle ${method} streams release their 200 KB events`, TEST_OPTIONS, async (t) => {
      const event = Buffer.from(
        `data: ${JSON.stringify({ id: 1, result: { text: LARGE_TEXT.slice(0, 200_000) } })}\n\n`,
      );
      const sendEvent = (_message, _sendResult, response) =>
        response.setHeader("Content-Type", "text/event-stream").write(event);
      // workerd holds two file descriptors for each socket. A service binding halves the sockets.
      const gateway = await startGateway(t, sendEvent, scale > 1 && createIdleStreamWorker(event.toString()));
      // The memory pool is not FIFO, so a much deeper queue could starve one stream past its 30-second timeout.
      await runConcurrently(700 * scale, 25, async () => {
        const { outgoing, response } = gateway.startPost(path, gateway.token, { Accept: "text/event-stream" });
        outgoing.end(createMessage(method, { name: "watch" }));
        const incoming = await response;
        if (incoming.headers["content-type"] !== "text/event-stream") assert.fail(await readText(incoming));
        let length = 0;
        for await (const chunk of incoming.iterator({ destroyOnReturn: false })) {
          length += chunk.length;
          if (length >= event.length) break;
        }
        assert.equal(length, event.length);
      });
      await gateway.assertMemoryIsBounded();
    });
  }
}

test("disconnecting during a large call releases its memory", TEST_OPTIONS, async (t) => {
  let onReceived = null;
  const gateway = await startGateway(t, (_message, sendResult) => (onReceived ? onReceived() : sendResult({})));
  // Two calls use one key's whole memory allowance, so each round depends on the previous round's release.
  for (let round = 0; round < 3; round++) {
    const calls = [];
    while (calls.length < 2) {
      const received = new Promise((resolve) => {
        onReceived = () => resolve(true);
      });
      const call = gateway.startPost("/tools", gateway.token);
      call.outgoing.end(LARGE_CALL);
      if (await Promise.race([received, call.response.then(() => false)])) calls.push(call);
    }
    for (const { outgoing } of calls) outgoing.socket.resetAndDestroy();
  }
  onReceived = null;
  // The upstream timeout of 60 seconds would also end those calls, so only three attempts are made.
  const statuses = [];
  while (statuses.length < 3 && !statuses.includes(200)) {
    statuses.push(...(await sendLargeCalls(gateway, [gateway.token], 1)));
  }
  assert.ok(statuses.includes(200), `${statuses}`);
  await gateway.assertMemoryIsBounded();
});

test("response that the caller stops reading releases its memory", TEST_OPTIONS, async (t) => {
  const event = `data: ${JSON.stringify({ id: 1, result: { text: LARGE_TEXT } })}\n\n`;
  const gateway = await startGateway(t, ({ method }, sendResult, response) => {
    if (method === "SendMessage") return sendResult({ text: LARGE_TEXT });
    response.setHeader("Content-Type", "text/event-stream");
    for (let index = 0; index < 10; index++) response.write(event);
  });
  const startCall = (method) => {
    const { outgoing, response } = gateway.startPost("/agent", gateway.token);
    outgoing.end(createMessage(method, {}));
    return response;
  };
  // Each of these calls holds half of the key's memory allowance after the socket buffers fill.
  await runConcurrently(2, 1, () => startCall("SendStreamingMessage"));
  await setTimeout(3000);
  assert.equal((await startCall("SendMessage")).statusCode, 200);
  await gateway.assertMemoryIsBounded();
});
