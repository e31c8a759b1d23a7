// Runs the built Worker in Miniflare under an entry module that a test supplies.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { createTemporaryDirectory, ROOT } from "./subprocess.ts";

/** The issuer URL of every Worker that `defineWorker` returns. */
export const ISSUER = "https://doorward.test";

/** Returns the options of a Worker whose `entry` module can import `./index.js`. */
export function defineWorker(name, entry, overrides = {}) {
  const readBuildOutput = (file) => ({
    path: join(ROOT, file),
    contents: readFileSync(join(ROOT, "edge/cloudflare/build", file)),
  });
  return {
    name,
    compatibilityDate: "2026-12-01",
    durableObjects: { CELLS: { className: "Cell", useSQLite: true } },
    kvNamespaces: ["CACHE"],
    bindings: { DOORWARD_ISSUER: ISSUER, DOORWARD_SECRET: "s".repeat(32) },
    modulesRoot: ROOT,
    modules: [
      { type: "ESModule", path: join(ROOT, "entry.js"), contents: entry },
      { type: "ESModule", ...readBuildOutput("index.js") },
      { type: "CompiledWasm", ...readBuildOutput("index_bg.wasm") },
    ],
    ...overrides,
  };
}

/** Runs `workers` until the test `t` ends. The first one receives the requests. */
export function startWorkers(t, workers, options = {}) {
  const miniflare = new Miniflare(
    convertV4MiniflareOptions({
      workers,
      resourcePersistencePath: createTemporaryDirectory(),
      handleStructuredLogs: () => {},
      cf: false,
      telemetry: { enabled: false },
      ...options,
    }),
  );
  t.after(() => miniflare.dispose());
  return miniflare;
}

/** Posts `body` as JSON to `path` on the first Worker of `miniflare`. */
export function postJson(miniflare, path, body, headers = {}) {
  const init = { method: "POST", headers: { "Content-Type": "application/json", ...headers } };
  return miniflare.dispatchFetch(ISSUER + path, { ...init, body: JSON.stringify(body) });
}
