// Measures the size of the bundle that wrangler uploads.

import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { buildWorkerOptions } from "../../../scripts/cloudflare.ts";
import { createRow, type Row } from "../row.ts";
import { buildConfig, ROOT } from "./cluster.ts";

/** Returns the gzipped size of the Worker's modules, against the 3 MB limit. */
export function measureBundleSize(): Row[] {
  const { modules } = buildWorkerOptions({
    rootDirectory: ROOT,
    buildDirectory: "build",
    config: buildConfig(),
    settings: {},
  });
  const parts = modules.map((module) =>
    Buffer.from("contents" in module && module.contents ? module.contents : readFileSync(module.path)),
  );
  return [
    createRow("the Worker's bundle, KB gzipped (3 MB)", gzipSync(Buffer.concat(parts)).length / 1000, 3000, {
      max: 3000,
    }),
  ];
}
