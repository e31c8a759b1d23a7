// Measures resident memory over a million calls, with many more tokens than an instance's lease cache holds.

import { createRow, type Row } from "../row.ts";
import { buildConfig, defineDoorwardWorker, startCluster } from "./cluster.ts";
import { buildBearerHeader, HttpSession, runConcurrently } from "./http-session.ts";
import { generateLoad } from "./load.ts";

const [TOKEN_COUNT, CALLS_PER_TOKEN, STAGE_COUNT, CALLS_PER_STAGE] = [50_000, 20, 10, 100_000];

/** Returns a row that compares the peak of the last three stages with the peak of the first three. */
export async function measureMemoryGrowth(): Promise<Row[]> {
  const { origins, process, stop } = await startCluster({ ours: defineDoorwardWorker(buildConfig()) });
  try {
    const keys = await runConcurrently(
      TOKEN_COUNT,
      8,
      await (await HttpSession.createOwner(origins.ours)).createKeyFactory(),
    );
    // Each token repeats every 100 calls, so that calls both acquire and reuse leases.
    const batches = Array.from({ length: TOKEN_COUNT / 100 }, (_, index) => keys.slice(index * 100, index * 100 + 100));
    const keySequence = batches.flatMap((batch) => Array(CALLS_PER_TOKEN).fill(batch).flat());
    const sizes: number[] = [];
    // Each stage uses tokens that no earlier stage used.
    for (let stage = 0; stage < STAGE_COUNT; stage++) {
      const stageKeys = keySequence.slice(stage * CALLS_PER_STAGE, (stage + 1) * CALLS_PER_STAGE);
      await generateLoad(
        origins.ours,
        stageKeys.map((key) => ({ path: "/api/me", headers: buildBearerHeader(key) })),
        CALLS_PER_STAGE,
      );
      sizes.push(process.getResidentMegabytes());
    }
    const [earlyPeak, latePeak] = [Math.max(...sizes.slice(0, 3)), Math.max(...sizes.slice(-3))];
    return [
      createRow("after a million calls with 50,000 tokens, MB resident (after 300,000)", latePeak, earlyPeak, {
        ratio: 1 / 1.1,
      }),
    ];
  } finally {
    await stop();
  }
}
