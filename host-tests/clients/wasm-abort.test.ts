import assert from "node:assert/strict";
import { test } from "node:test";
import { DEFAULT_CONFIG, HOST } from "./servers.ts";
import { defineWorker, ISSUER, postJson, startWorkers } from "./workerd.ts";

// The production code cannot abort, so the clock that it imports throws the error of a WASM trap.
const ENTRY_MODULE = `
  import worker, { configure } from "./index.js";
  export { Cell } from "./index.js";
  configure(${JSON.stringify(DEFAULT_CONFIG)});
  export default {
    fetch(request, env, context) {
      if (request.url.endsWith("/abort")) {
        Date.now = () => {
          throw new WebAssembly.RuntimeError("unreachable");
        };
      }
      const issuer = request.headers.get("New-Issuer");
      return worker.fetch(request, issuer ? { ...env, DOORWARD_ISSUER: issuer } : env, context);
    },
  };`;

const skip = HOST !== "cloudflare" && "Spin replaces an aborted instance itself";

test("WASM abort replaces the isolate and keeps the records", { skip, timeout: 60_000 }, async (t) => {
  // Local workerd discards an isolate by exiting, and Miniflare then restarts it.
  const { promise: restarted, resolve } = Promise.withResolvers();
  const miniflare = startWorkers(t, [defineWorker("doorward", ENTRY_MODULE)], {
    unsafeHandleRuntimeRestart: () => resolve(),
  });
  const { device_code } = await (await postJson(miniflare, "/api/agent-setup/start", {})).json();
  await assert.rejects(postJson(miniflare, "/abort", {}));
  await restarted;
  const poll = await postJson(miniflare, "/api/agent-setup/poll", { device_code });
  assert.equal(poll.status, 202, await poll.text());
});

test("new bindings apply to the next request of a running isolate", { skip }, async (t) => {
  const miniflare = startWorkers(t, [defineWorker("doorward", ENTRY_MODULE)]);
  const headers = { "New-Issuer": "https://moved.test" };
  const metadata = await miniflare.dispatchFetch(`${ISSUER}/.well-known/oauth-authorization-server`, { headers });
  assert.equal((await metadata.json()).issuer, "https://moved.test");
});
