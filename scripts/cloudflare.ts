// Runs the built Worker in workerd, with the bindings and flags of wrangler.toml.

import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { convertV4MiniflareOptions, Miniflare, type V4WorkerOptions } from "miniflare";
import { unstable_getMiniflareWorkerOptions } from "wrangler";
import type { Deployment, RunningHost } from "./deployment.ts";

/** Returns the Miniflare options of the Worker as wrangler deploys it. The first module is the entry point. */
export function buildWorkerOptions({
  rootDirectory,
  buildDirectory,
  config,
  settings,
}: Omit<Deployment, "port" | "stateDirectory" | "direct">) {
  const { workerOptions } = unstable_getMiniflareWorkerOptions(join(rootDirectory, "wrangler.toml"));
  const { compatibilityDate, compatibilityFlags, durableObjects, kvNamespaces } = workerOptions as V4WorkerOptions;
  const workerDirectory = join(rootDirectory, "edge/cloudflare");
  const readBuildOutput = (name: string) => ({
    path: join(workerDirectory, "build", name),
    contents: readFileSync(join(workerDirectory, buildDirectory, name)),
  });
  return {
    name: "doorward",
    compatibilityDate,
    compatibilityFlags,
    durableObjects,
    kvNamespaces,
    bindings: settings,
    modulesRoot: rootDirectory,
    modules: [
      { type: "ESModule" as const, path: join(workerDirectory, "worker.js") },
      { type: "ESModule" as const, ...readBuildOutput("index.js") },
      { type: "CompiledWasm" as const, ...readBuildOutput("index_bg.wasm") },
      { type: "Text" as const, path: join(rootDirectory, "doorward.toml"), contents: config },
    ],
  };
}

/** Starts `deployment` on workerd. `services` supplies its service bindings, or intercepts its outbound requests. */
export async function startCloudflare(
  deployment: Deployment,
  services: Pick<V4WorkerOptions, "serviceBindings" | "outboundService"> = {},
): Promise<RunningHost> {
  const { port, stateDirectory, direct, quiet } = deployment;
  lockStateDirectory(stateDirectory);
  const miniflare = new Miniflare(
    convertV4MiniflareOptions({
      ...buildWorkerOptions(deployment),
      ...services,
      resourcePersistencePath: join(stateDirectory, "cloudflare"),
      host: "127.0.0.1",
      port: direct ? 0 : port,
      unsafeDirectSockets: direct ? [{ host: "127.0.0.1", port }] : [],
      // Each log line goes to standard error unmodified, as it does on Spin.
      handleStructuredLogs: ({ message }) => (quiet ? undefined : console.error(message)),
      cf: false,
      telemetry: { enabled: false },
    }),
  );
  await miniflare.ready;
  return { runtime: "workerd", stop: () => miniflare.dispose() };
}

/** Locks `stateDirectory`, because two runtimes would each assume exclusive access to its Durable Objects. */
function lockStateDirectory(stateDirectory: string): void {
  const lockPath = join(stateDirectory, "pid");
  if (existsSync(lockPath) && isRunning(Number(readFileSync(lockPath, "utf8")))) {
    throw new Error(`another server is using ${stateDirectory}. Stop it, or pass another --port or --state.`);
  }
  writeFileSync(lockPath, String(process.pid));
  process.on("exit", () => rmSync(lockPath, { force: true }));
}

function isRunning(pid: number): boolean {
  try {
    return pid > 0 && pid !== process.pid && process.kill(pid, 0);
  } catch {
    return false;
  }
}
