// Runs a benchmark against one Doorward instance on either host.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startSpin } from "../../../scripts/spin.ts";
import { reserveFreePort } from "../../clients/port.ts";
import { buildConfig, buildSettings, defineDoorwardWorker, ROOT, startCluster } from "./cluster.ts";
import { listChildPids, ServerProcess } from "./process.ts";

/** Disables leases, so that no request waits for one to expire and every request makes its storage round trip. */
export const NO_LEASE_CONFIG = buildConfig({ lease_ms: 0 });

type HostAction<T> = (origin: string, process: ServerProcess, runtime: string) => Promise<T>;

/** Runs `action` against a new deployment on workerd, and then stops the deployment. */
export async function withWorkerd<T>(action: HostAction<T>): Promise<T> {
  const { origins, process, stop } = await startCluster({ ours: defineDoorwardWorker(NO_LEASE_CONFIG) });
  return action(origins.ours, process, "workerd").finally(stop);
}

/** Runs `action` against a new deployment on Spin, and then stops the deployment. */
export async function withSpin<T>(action: HostAction<T>): Promise<T> {
  const [port, stateDirectory, existingPids] = [
    await reserveFreePort(),
    mkdtempSync(join(tmpdir(), "doorward-")),
    listChildPids(),
  ];
  const origin = `http://127.0.0.1:${port}`;
  const deployment = {
    rootDirectory: ROOT,
    buildDirectory: "build",
    port,
    config: NO_LEASE_CONFIG,
    stateDirectory,
    settings: buildSettings(origin),
    direct: true,
    quiet: true,
  };
  const { runtime, stop } = await startSpin(deployment);
  try {
    return await action(origin, ServerProcess.findStartedSince(existingPids), runtime.replace(/,.*/, ""));
  } finally {
    await stop();
    rmSync(stateDirectory, { recursive: true, force: true });
  }
}
