// Kills the runtime under load, and restarts it on the same state directory. DOORWARD_KILLS sets the number of kills,
// and DOORWARD_TEST_SEED determines their timing.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { cpSync, existsSync, rmSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { startCloudflare } from "../../scripts/cloudflare.ts";
import { startSpin } from "../../scripts/spin.ts";
import { buildConfig, buildSettings } from "../bench/host/cluster.ts";
import { runConcurrently } from "../bench/host/http-session.ts";
import { listChildPids, ServerProcess } from "../bench/host/process.ts";
import { CRASH_SCENARIOS, getCurrentMinute, TestOrganization, WRITES_PER_MINUTE } from "./crash-scenarios.ts";
import { reserveFreePort } from "./port.ts";
import { HOST } from "./servers.ts";
import { createTemporaryDirectory, ROOT } from "./subprocess.ts";

const KILL_COUNT = Number(process.env.DOORWARD_KILLS || 3);
const SEED = process.env.DOORWARD_TEST_SEED || "1";
const MAX_KILL_DELAY_MS = 400;
/** The limit on runs between two kills, which keeps the change requests within their budget. */
const MAX_RUNS_PER_SCENARIO = 50;
const CONNECTION_ERROR_CODES = ["ECONNRESET", "ECONNREFUSED", "EPIPE"];

// Each start of a host adds listeners to the process.
process.setMaxListeners(0);

async function launchHost(port, stateDirectory) {
  const config = buildConfig({ writes_per_minute: WRITES_PER_MINUTE, lease_ms: 50 });
  const deployment = {
    rootDirectory: ROOT,
    buildDirectory: "build",
    port,
    config,
    stateDirectory,
    direct: true,
    quiet: true,
  };
  const [existingPids, origin] = [listChildPids(), `http://127.0.0.1:${port}`];
  const startHost = HOST === "spin" ? startSpin : startCloudflare;
  const running = await startHost({ ...deployment, settings: buildSettings(origin) });
  const { pid } = ServerProcess.findStartedSince(existingPids);
  // Spin serves requests from a child process.
  return { ...running, origin, pid: Number(listChildPids(pid)[0] ?? pid) };
}

/** Repeats every scenario concurrently, and kills the host `delayMs` after each has completed once. */
async function killUnderLoad(host, organization, delayMs) {
  const checks = [];
  let isKilled = false;
  const runScenario = (scenario, index) =>
    CRASH_SCENARIOS[scenario](organization, index % 3 < 2, (check) => checks.push({ scenario, check }));
  const repeatScenario = async (scenario, onCompleted) => {
    for (let index = 0; index < MAX_RUNS_PER_SCENARIO && !isKilled; index++) {
      await runScenario(scenario, index).then(onCompleted);
    }
  };
  const loops = Object.keys(CRASH_SCENARIOS).map((scenario) => {
    const { promise: completedOnce, resolve } = Promise.withResolvers();
    const finished = repeatScenario(scenario, resolve).catch((error) => {
      if (!isKilled || !CONNECTION_ERROR_CODES.includes(error.code)) throw error;
      return "interrupted";
    });
    return { completedOnce, finished };
  });
  const killHost = async () => {
    await Promise.all(loops.map(({ completedOnce }) => completedOnce));
    await sleep(delayMs);
    isKilled = true;
    process.kill(host.pid, "SIGKILL");
    await host.stop();
  };
  const [, ...outcomes] = await Promise.all([killHost(), ...loops.map(({ finished }) => finished)]);
  return { organization, checks, interruptedCount: outcomes.filter(Boolean).length };
}

/** Runs `checks`, and returns the scenario name and error of each one that fails. */
async function listFailedChecks({ organization, checks }) {
  const hasAuditEvent = await organization.loadAuditLog();
  const runCheck = ({ scenario, check }) =>
    check(hasAuditEvent).then(
      () => [],
      (error) => [{ scenario, error }],
    );
  return (await runConcurrently(checks.length, 6, (index) => runCheck(checks[index]))).flat();
}

const hasProc = existsSync(`/proc/self/task/${process.pid}/children`);
const skip = !hasProc && "SKIPPED: this system has no /proc that lists child processes";

test(`${KILL_COUNT} kills under load lose no acknowledged write and restore nothing consumed`, { skip }, async (t) => {
  const [port, stateDirectory, snapshotDirectory] = [
    await reserveFreePort(),
    createTemporaryDirectory(),
    createTemporaryDirectory(),
  ];
  let host = await launchHost(port, stateDirectory);
  t.after(() => host.stop());
  assert.ok(KILL_COUNT >= 2, "DOORWARD_KILLS must be at least 2");
  // The snapshot contains `lastOrganization`, but none of its scenarios' writes.
  const [lastOrganization, runs] = [await TestOrganization.create(host.origin), []];
  for (let killNumber = 1; killNumber <= KILL_COUNT; killNumber++) {
    const delayMs = createHash("sha256").update(`${SEED} ${killNumber}`).digest().readUint32BE() % MAX_KILL_DELAY_MS;
    runs.push(
      await killUnderLoad(
        host,
        killNumber === KILL_COUNT ? lastOrganization : await TestOrganization.create(host.origin),
        delayMs,
      ),
    );
    if (killNumber === 1) cpSync(stateDirectory, snapshotDirectory, { recursive: true });
    host = await launchHost(port, stateDirectory);
    // After the last restart, the checks of all earlier runs are repeated.
    for (const run of killNumber === KILL_COUNT ? runs : runs.slice(-1)) {
      const [failure] = await listFailedChecks(run);
      if (failure) {
        throw new Error(`the ${failure.scenario} scenario failed after kill ${killNumber}, with seed ${SEED}`, {
          cause: failure.error,
        });
      }
    }
  }
  const interruptedCount = runs.reduce((sum, run) => sum + run.interruptedCount, 0);
  t.diagnostic(
    `${host.runtime}: ${runs.flatMap((run) => run.checks).length} scenarios, ${interruptedCount} interrupted by a kill`,
  );
  assert.ok(interruptedCount > 0);

  await t.test("every scenario's check fails on an older snapshot of the state", async () => {
    await host.stop();
    rmSync(stateDirectory, { recursive: true });
    cpSync(snapshotDirectory, stateDirectory, { recursive: true });
    host = await launchHost(port, stateDirectory);
    const failedScenarios = new Set((await listFailedChecks(runs.at(-1))).map(({ scenario }) => scenario));
    // A lost budget counter is detectable only within its minute.
    const isDetectable = (scenario) => scenario !== "budget" || lastOrganization.allowedCounts.has(getCurrentMinute());
    assert.deepEqual(
      [...failedScenarios].filter(isDetectable).sort(),
      Object.keys(CRASH_SCENARIOS).filter(isDetectable).sort(),
    );
  });
});
