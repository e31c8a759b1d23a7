// Starts both example servers as their header comments describe. `python` must have the packages in
// examples/python/requirements.txt.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { ROOT, startProgram } from "../../../host-tests/clients/subprocess.ts";

const BUDGET = 20;

for (const [program, script] of [
  [process.execPath, "examples/node/server.ts"],
  ["python", "examples/python/server.py"],
]) {
  test(`${script} allows only approved calls, within the budget`, async (t) => {
    const server = await startProgram(program, [join(ROOT, script)], {}, /Bearer (\S+)' (\S+)\n/);
    t.after(server.stop);
    const [, key, evalsUrl] = server.match;
    const sendRequest = async ({ url = evalsUrl, method = "GET", token = key } = {}) => {
      const response = await fetch(url, { method, headers: token ? { Authorization: `Bearer ${token}` } : {} });
      return {
        status: response.status,
        body: await response.json(),
        retryAfter: Number(response.headers.get("Retry-After")),
      };
    };

    for (const [request, status, error] of [
      [{ token: null }, 401, "unknown_token"],
      [{ token: `${key}x` }, 401, "unknown_token"],
      [{ method: "POST" }, 403, "scope_not_granted"],
      [{ url: evalsUrl.replace("/web/", "/other/") }, 404, "not_found"],
      [{ url: `${evalsUrl}/all` }, 404, "no_rule"],
      [{ url: evalsUrl.replace("/web/", "/web%2F/") }, 404, "ambiguous_path"],
    ]) {
      assert.deepEqual(await sendRequest(request), { status, body: { error }, retryAfter: 0 });
    }

    // The burst must fall within one UTC minute.
    const remainingMs = 60_000 - (Date.now() % 60_000);
    if (remainingMs < 10_000) await setTimeout(remainingMs + 100);
    const responses = await Promise.all(Array.from({ length: 3 * BUDGET }, () => sendRequest()));
    const allowedBodies = responses.filter(({ status }) => status === 200).map(({ body }) => body);
    assert.deepEqual(allowedBodies, Array(BUDGET).fill({ project: "web", evals: [] }));
    assert.equal(
      responses.filter(({ status, retryAfter }) => status === 429 && retryAfter >= 1 && retryAfter <= 60).length,
      2 * BUDGET,
    );
  });
}
