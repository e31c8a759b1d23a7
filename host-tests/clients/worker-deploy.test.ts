// Tests the Worker during a rollout, and with the request URLs that Cloudflare's edge and service bindings produce.

import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { DEFAULT_CONFIG, HOST } from "./servers.ts";
import { ROOT } from "./subprocess.ts";
import { defineWorker, ISSUER, postJson, startWorkers } from "./workerd.ts";

const NEXT_CONFIG = DEFAULT_CONFIG.replace(/starts_per_minute = \d+/, "starts_per_minute = 7");

/**
 * Returns an entry module that routes a request with `Next-Version` to the Worker `next`. It also has routes that count
 * Durable Object starts and advance the clock.
 */
const buildEntry = (config) => `
  import worker, { Cell as RealCell, configure } from "./index.js";
  configure(${JSON.stringify(config)});
  let startCount = 0;
  export class Cell extends RealCell {
    constructor(...parameters) {
      super(...parameters);
      startCount++;
    }
  }
  export default {
    fetch(request, env) {
      const { pathname, searchParams } = new URL(request.url);
      if (pathname === "/start-count") return Response.json(startCount);
      if (pathname === "/through-binding") return env.NEXT.fetch(searchParams.get("url"));
      if (pathname === "/advance-clock") {
        const { now } = Date;
        Date.now = () => now() + 10_000;
        return new Response();
      }
      return env.NEXT && request.headers.has("Next-Version") ? env.NEXT.fetch(request) : worker.fetch(request, env);
    },
  };`;

/** Starts two versions of the Worker. Both use the Durable Objects of the previous one. */
function startRollout(t, options) {
  const durableObjects = { CELLS: { className: "Cell", scriptName: "previous", useSQLite: true } };
  const previous = defineWorker("previous", buildEntry(DEFAULT_CONFIG), { serviceBindings: { NEXT: "next" } });
  return startWorkers(t, [previous, defineWorker("next", buildEntry(NEXT_CONFIG), { durableObjects })], options);
}

describe("the Worker", { skip: HOST !== "cloudflare" && "SKIPPED: these tests run only on Cloudflare" }, () => {
  test("wrangler.toml updates Durable Objects immediately", async () => {
    const { unstable_readConfig } = await import("wrangler");
    const { durable_objects } = unstable_readConfig({ config: join(ROOT, "wrangler.toml") });
    assert.equal(durable_objects.code_update_strategy.mode, "immediate");
  });

  test("object with another configuration returns 503 and runs no command", async (t) => {
    const log = Promise.withResolvers();
    const handleStructuredLogs = ({ message }) => message.includes("configuration") && log.resolve(message);
    const miniflare = startRollout(t, { handleStructuredLogs });
    const { device_code } = await (await postJson(miniflare, "/api/agent-setup/start", {})).json();
    const poll = (headers) => postJson(miniflare, "/api/agent-setup/poll", { device_code }, headers);

    const mismatch = await poll({ "Next-Version": "1" });
    assert.deepEqual([mismatch.status, mismatch.headers.get("Retry-After")], [503, "1"], await mismatch.text());
    const version = "[0-9a-f]{64} with protocol [0-9a-f-]+";
    assert.match(
      await log.promise,
      RegExp(`Worker has configuration ${version}, but its Durable Object has ${version}`),
    );
    // If the first poll had been recorded, this one would be too early.
    const retry = await poll();
    assert.equal(retry.status, 202, await retry.text());
  });

  test("configuration mismatch restarts an object at most once in 10 seconds", async (t) => {
    const miniflare = startRollout(t);
    const getStartCount = async () => (await miniflare.dispatchFetch(`${ISSUER}/start-count`)).json();
    const sendMismatches = async () => {
      for (let index = 0; index < 3; index++) {
        const response = await miniflare.dispatchFetch(`${ISSUER}/health`, { headers: { "Next-Version": "1" } });
        assert.equal(response.status, 503, await response.text());
      }
    };
    await sendMismatches();
    assert.equal(await getStartCount(), 1);
    await miniflare.dispatchFetch(`${ISSUER}/advance-clock`);
    await sendMismatches();
    assert.equal(await getStartCount(), 2);
  });

  test("plain HTTP returns 403 from the edge, and 200 through a service binding or on loopback", async (t) => {
    const miniflare = startRollout(t);
    for (const [url, expectedStatus, expectedHsts] of [
      [`${ISSUER}/auth.md`, 200, "max-age=31536000"],
      ["http://doorward.test/auth.md", 403, null],
      ["http://doorward.test/health", 200, null],
      ["http://127.0.0.1/auth.md", 200, "max-age=31536000"],
      [`${ISSUER}/through-binding?url=http://doorward.test/auth.md`, 200, "max-age=31536000"],
    ]) {
      const response = await miniflare.dispatchFetch(url);
      await response.arrayBuffer();
      const actual = [response.status, response.headers.get("Strict-Transport-Security")];
      assert.deepEqual(actual, [expectedStatus, expectedHsts], url);
    }
  });
});
