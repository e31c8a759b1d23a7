// Measures each engine's fixed costs: download size and startup time.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { sampleInterleaved } from "../rounds.ts";
import { createRow, type Row } from "../row.ts";

const ROUND_COUNT = 15;

/** Compares the gzipped size of the script and WASM with Cedar's. */
export function measureModuleSize(): Row[] {
  const getGzippedKilobytes = (entry: string, wasm: string) => {
    const script = new URL(import.meta.resolve(entry));
    const sizes = [script, new URL(wasm, script)].map((file) => gzipSync(readFileSync(file), { level: 9 }).length);
    return sizes.reduce((sum, bytes) => sum + bytes) / 1000;
  };
  const doorwardSize = getGzippedKilobytes("@doorward/policy", "policy.wasm");
  const cedarSize = getGzippedKilobytes("@cedar-policy/cedar-wasm/nodejs", "cedar_wasm_bg.wasm");
  return [createRow("script and WASM, KB gzipped (Cedar)", doorwardSize, cedarSize, { max: 200 })];
}

/** Compares the time from import to first decision with each peer's. Only the fastest peer's row has a target. */
export async function measureStartup(): Promise<Row[]> {
  const script = join(fileURLToPath(import.meta.url), "../first-decision.ts");
  const createStartupSampler = (engine: string) => () =>
    Number(execFileSync(process.execPath, [script, engine], { encoding: "utf8" }));
  const { ours, ...peers } = await sampleInterleaved(ROUND_COUNT, {
    ours: createStartupSampler("doorward"),
    "casbin by import": createStartupSampler("casbin-import"),
    "casbin by require": createStartupSampler("casbin-require"),
    Cedar: createStartupSampler("cedar"),
  });
  return Object.entries(peers)
    .toSorted(([, a], [, b]) => a - b)
    .map(([peer, time], rank) =>
      createRow(`import to first decision, ms (${peer})`, ours, time, rank ? undefined : { ratio: 2 }),
    );
}
