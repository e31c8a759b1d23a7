// Tests leases on separate instances that share their storage: three workerd isolates, or three Spin processes.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { startSpin } from "../../scripts/spin.ts";
import { buildConfig, buildSettings, defineDoorwardWorker, startCluster } from "../bench/host/cluster.ts";
import {
  buildBearerHeader,
  buildFormRequest,
  buildToolCall,
  HttpSession,
  runConcurrently,
} from "../bench/host/http-session.ts";
import { reserveFreePort } from "./port.ts";
import { HOST } from "./servers.ts";
import { createTemporaryDirectory, ROOT } from "./subprocess.ts";

async function startInstances(t, limits, instrumentation) {
  const config = buildConfig(limits);
  if (HOST === "cloudflare") {
    const replica = defineDoorwardWorker(config, { storageWorker: "first" });
    const { origins, stop } = await startCluster({
      first: defineDoorwardWorker(config, { instrumentation }),
      second: replica,
      third: replica,
    });
    t.after(stop);
    return Object.values(origins).map((origin) => new HttpSession(origin));
  }
  const [stateDirectory, sessions] = [createTemporaryDirectory(), []];
  while (sessions.length < 3) {
    const port = await reserveFreePort();
    const session = new HttpSession(`http://127.0.0.1:${port}`);
    const deployment = { rootDirectory: ROOT, buildDirectory: "build", port, config, stateDirectory, quiet: true };
    t.after((await startSpin({ ...deployment, settings: buildSettings(session.origin) })).stop);
    sessions.push(session);
  }
  return sessions;
}

/** Returns a key, the request that revokes or reduces its access, and the status of its calls after that request. */
async function createRevocationCase(owner, createKey, index) {
  if (index % 10 > 1) {
    const key = await createKey();
    return { key, revokeRequest: buildFormRequest("/oauth/revoke", { token: key }), status: 401 };
  }
  const approver = await owner.addMember("admin");
  const key = await approver.createKey("context:assets");
  const { user } = JSON.parse((await owner.send({ path: "/api/me", headers: buildBearerHeader(key) })).text);
  if (index % 10) {
    return {
      key,
      revokeRequest: (await owner.loadForm(`${owner.consolePath}/members/${user.id}/remove`))(),
      status: 401,
    };
  }
  const membersPath = `${owner.consolePath}/members?address=${user.email}`;
  return { key, revokeRequest: (await owner.loadForm(membersPath, "/role"))({ role: "viewer" }), status: 403 };
}

/** The body is invalid, so an authorized call returns 400 and stores nothing. */
const buildInvalidWrite = (key) => ({
  ...buildFormRequest("/api/projects/default/workspace/changes", {}, buildBearerHeader(key)),
  status: 400,
});

/**
 * Revokes or reduces the access of `count` keys that every instance is using, and counts the calls that are allowed
 * before and after each change is acknowledged.
 */
async function revokeUnderLoad(sessions, count) {
  const owner = await HttpSession.createOwner(sessions[0].origin);
  const createKey = await owner.createKeyFactory("context:assets");
  const cases = await runConcurrently(count, 4, (index) => createRevocationCase(owner, createKey, index));
  const counts = { allowedBefore: 0, rejectedAfter: 0, allowedAfter: 0 };
  // A call without a quota reservation queries storage even under a lease. This key keeps renewing the reservations.
  const backgroundRequest = buildInvalidWrite(await createKey());
  let isFinished = false;
  const background = sessions.map(async (session) => {
    while (!isFinished) await Promise.all([session.send(backgroundRequest), sleep(25)]);
  });
  await runConcurrently(count, 50, async (index) => {
    const { key, revokeRequest, status } = cases[index];
    const request = buildInvalidWrite(key);
    let isRevokeAcknowledged = false;
    const callAllInstances = async () => {
      const startedAfter = isRevokeAcknowledged;
      for (const response of await Promise.all(sessions.map((session) => session.sendUnchecked(request)))) {
        assert.ok([400, status].includes(response.status), response.text);
        if (response.status === 400) counts[startedAfter ? "allowedAfter" : "allowedBefore"]++;
        else if (startedAfter) counts.rejectedAfter++;
      }
    };
    await callAllInstances();
    const sendTraffic = async () => {
      // Calls renew a lease early, so a third of the keys send no traffic and keep their first lease.
      while (index % 3 && !isRevokeAcknowledged) await Promise.all([callAllInstances(), sleep(300)]);
    };
    const revokeAccess = async () => {
      await owner.send(revokeRequest);
      isRevokeAcknowledged = true;
      // Two calls are sent, because the first call on a lease that is due for renewal queries storage.
      await Promise.all([callAllInstances(), callAllInstances()]);
    };
    await Promise.all([sendTraffic(), revokeAccess()]);
  }).finally(() => {
    isFinished = true;
  });
  await Promise.all(background);
  return counts;
}

test("no call is allowed after a revocation, demotion or removal is acknowledged", async (t) => {
  const { allowedBefore, rejectedAfter, allowedAfter } = await revokeUnderLoad(await startInstances(t, {}), 1000);
  assert.equal(allowedAfter, 0);
  assert.ok(rejectedAfter >= 6000);
  assert.ok(allowedBefore > 4000, `only ${allowedBefore - 3000} calls were allowed while a change was pending`);
});

const skip = HOST !== "cloudflare" && "SKIPPED: only Durable Objects can be instrumented";
test("halving the lease wait allows calls after a revocation", { skip }, async (t) => {
  // The leases are long, so that a slow machine's delays do not compensate for the shorter wait.
  const { allowedAfter } = await revokeUnderLoad(await startInstances(t, { lease_ms: 3000 }, { HALF_WAIT: true }), 60);
  assert.ok(allowedAfter > 0);
});

test("instances together allow nearly all of a budget, and never more", async (t) => {
  const BUDGET = 1500;
  const sessions = await startInstances(t, { reads_per_minute: BUDGET });
  const createKey = await (await HttpSession.createOwner(sessions[0].origin)).createKeyFactory();
  const keys = [await createKey(), await createKey()];
  if (Date.now() % 60_000 > 30_000) await sleep(60_100 - (Date.now() % 60_000));
  const getCurrentMinute = () => Math.floor(Date.now() / 60_000);
  const [startMinute, outcomes] = [getCurrentMinute(), { allowed: 0, rejected: 0 }];
  await runConcurrently(BUDGET * 1.4, 24, async (index) => {
    const { text } = await sessions[index % 3].send(buildToolCall("/api/mcp", keys[index % 2], "project_plan"));
    assert.match(text, /Rate limited|"structuredContent"/);
    if (getCurrentMinute() === startMinute) outcomes[text.includes("Rate limited") ? "rejected" : "allowed"]++;
  });
  assert.ok(
    outcomes.rejected > 0 && outcomes.allowed <= BUDGET && outcomes.allowed > BUDGET * 0.85,
    JSON.stringify(outcomes),
  );
});
