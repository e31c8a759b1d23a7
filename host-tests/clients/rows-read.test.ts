// Cloudflare bills each row that a statement reads, and an upgrade of its SQLite can change a query plan.

import assert from "node:assert/strict";
import { test } from "node:test";
import { buildConfig, defineDoorwardWorker, startCluster } from "../bench/host/cluster.ts";
import { runCodeFlow } from "../bench/host/competitors.ts";
import { buildBearerHeader, HttpSession, runConcurrently } from "../bench/host/http-session.ts";
import { HOST } from "./servers.ts";

const CREDENTIAL_COUNT = 100;
const skip = HOST !== "cloudflare" && "SKIPPED: only a Durable Object counts the rows that it reads";

test("a guarded call and a code flow read fewer rows than there are credentials", { skip }, async (t) => {
  const { origins, stop } = await startCluster({
    worker: defineDoorwardWorker(buildConfig({ lease_ms: 0 }), { instrumentation: {} }),
  });
  t.after(stop);
  const session = await HttpSession.createOwner(origins.worker);
  const [key] = await runConcurrently(CREDENTIAL_COUNT, 4, await session.createKeyFactory());
  const countRowsRead = async () => JSON.parse((await session.send({ path: "/counts" })).text).read;
  for (const sendRequests of [
    () => session.send({ path: "/api/me", headers: buildBearerHeader(key) }),
    () => runCodeFlow(session),
  ]) {
    const initialCount = await countRowsRead();
    await sendRequests();
    const rowCount = (await countRowsRead()) - initialCount;
    assert.ok(rowCount > 0 && rowCount < CREDENTIAL_COUNT, `${rowCount} rows were read`);
  }
});
