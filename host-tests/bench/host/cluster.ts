// Runs several Workers in one workerd process. Each is an isolate with its own socket.

import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { convertV4MiniflareOptions, Miniflare, type V4WorkerOptions } from "miniflare";
import { buildWorkerOptions } from "../../../scripts/cloudflare.ts";
import { reserveFreePort } from "../../clients/port.ts";
import { listChildPids, ServerProcess } from "./process.ts";

/** The absolute path of the repository's root directory. */
export const ROOT = resolve(import.meta.dirname, "../../..");
/** A per-minute limit that no benchmark reaches. */
export const UNREACHABLE_LIMIT = 100_000_000;

/** Returns a Worker's Miniflare options. `origins` has the origins of this Worker and of those defined before it. */
export type WorkerFactory = (name: string, origin: string, origins: Record<string, string>) => V4WorkerOptions;

/** A running workerd process, and the origin of each of its Workers by name. */
export interface Cluster<Name extends string> {
  origins: Record<Name, string>;
  process: ServerProcess;
  stop(): Promise<void>;
}

/**
 * Returns the default configuration with unreachable rate limits, overridden by `limits` and followed by `extraToml`.
 */
export function buildConfig(limits: Record<string, number> = {}, extraToml = ""): string {
  const allLimits = {
    reads_per_minute: UNREACHABLE_LIMIT,
    writes_per_minute: UNREACHABLE_LIMIT,
    starts_per_minute: UNREACHABLE_LIMIT,
    anonymous_reads_per_minute: UNREACHABLE_LIMIT,
    ...limits,
  };
  const lines = Object.entries(allLimits).map(([name, value]) => `${name} = ${value}\n`);
  return (
    readFileSync(join(ROOT, "doorward.toml"), "utf8").replace(/(?<=^\[limits\]\n)(.+\n)+/m, lines.join("")) + extraToml
  );
}

/** Returns the variables and secrets of a test deployment at `origin`, with local sign-in enabled. */
export function buildSettings(origin: string): Record<string, string> {
  return { DOORWARD_ISSUER: origin, DOORWARD_SECRET: "s".repeat(32), DOORWARD_LOCAL_SIGN_IN: "true" };
}

/** Options of `defineDoorwardWorker`. */
export interface DoorwardWorkerOptions {
  /** The name of the Worker whose Durable Objects and issuer this one uses. */
  storageWorker?: string;
  /** A byte that makes this Worker's WASM unique, so that V8 shares no compiled code with the other Workers. */
  index?: number;
  /** Wraps the Durable Objects with `workers/storage-counter.js`, which describes these bindings. */
  instrumentation?: { DELAY_MS?: number; HALF_WAIT?: boolean };
}

/** Returns a factory for the built Doorward Worker, with `config` as its doorward.toml. */
export function defineDoorwardWorker(
  config: string,
  { storageWorker, index, instrumentation }: DoorwardWorkerOptions = {},
): WorkerFactory {
  return (name, origin, origins) => {
    const worker = buildWorkerOptions({
      rootDirectory: ROOT,
      buildDirectory: "build",
      config,
      settings: buildSettings(origins[storageWorker ?? name] ?? origin),
    });
    const wrapper = { type: "ESModule" as const, path: join(import.meta.dirname, "workers/storage-counter.js") };
    // These bytes are a custom section with an empty name and a payload of one byte.
    const customSection = Buffer.from(index === undefined ? [] : [0, 2, 0, index]);
    const modules = worker.modules.map((module) =>
      module.type === "CompiledWasm"
        ? { ...module, contents: Buffer.concat([module.contents, customSection]) }
        : module,
    );
    return {
      ...worker,
      name,
      modules: instrumentation ? [wrapper, ...modules] : modules,
      bindings: { ...worker.bindings, ...instrumentation },
      durableObjects: { CELLS: { className: "Cell", useSQLite: true, scriptName: storageWorker } },
    };
  };
}

/** Returns a Doorward Worker with the additional route `/memory`, which returns its peak WASM memory in bytes. */
export function defineMemoryProbeWorker(config: string): WorkerFactory {
  return (...parameters) => {
    const worker = defineDoorwardWorker(config)(...parameters);
    const probe = { type: "ESModule" as const, path: join(import.meta.dirname, "workers/memory-probe.js") };
    return { ...worker, modules: [probe, ...(worker.modules as (typeof probe)[])] } as ReturnType<WorkerFactory>;
  };
}

/** Starts `workers` on free loopback ports. `stop` also deletes their temporary state directory. */
export async function startCluster<Name extends string>(workers: Record<Name, WorkerFactory>): Promise<Cluster<Name>> {
  const [stateDirectory, existingPids] = [mkdtempSync(join(tmpdir(), "doorward-")), listChildPids()];
  const origins: Record<string, string> = {};
  const options: V4WorkerOptions[] = [];
  for (const [name, worker] of Object.entries<WorkerFactory>(workers)) {
    const port = await reserveFreePort();
    origins[name] = `http://127.0.0.1:${port}`;
    options.push({ ...worker(name, origins[name], origins), unsafeDirectSockets: [{ host: "127.0.0.1", port }] });
  }
  const sharedOptions = {
    resourcePersistencePath: stateDirectory,
    host: "127.0.0.1",
    cf: false,
    telemetry: { enabled: false },
  };
  const miniflare = new Miniflare(
    convertV4MiniflareOptions({ ...sharedOptions, workers: options, handleStructuredLogs() {} }),
  );
  await miniflare.ready;
  const stop = () => miniflare.dispose().then(() => rmSync(stateDirectory, { recursive: true, force: true }));
  return { origins: origins as Record<Name, string>, process: ServerProcess.findStartedSince(existingPids), stop };
}
