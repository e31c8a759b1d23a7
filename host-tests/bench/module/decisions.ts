// Measures the time of one authorization decision after warm-up.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import * as Cedar from "@cedar-policy/cedar-wasm/nodejs";
import * as Doorward from "@doorward/policy";
import { getCpuNanoseconds, sampleInterleaved } from "../rounds.ts";
import { createRow, type Row } from "../row.ts";
import { createCasbinEngine } from "./engines/casbin.ts";
import { createCedarEngine } from "./engines/cedar.ts";
import { createDoorwardEngines } from "./engines/doorward.ts";
import { type Engine, generateRequests, generateRules, type Request } from "./workload.ts";

// casbin's CommonJS build is faster than its ES module build.
const Casbin = createRequire(import.meta.url)("casbin");

const REQUEST_COUNT = 256;
const ROUND_COUNT = 41;
const SAMPLE_NS = 20e6;
const WARM_UP_SAMPLES = 15;
/** The cost counts as constant if 100 times as many scopes increase it by at most 25%. */
const CONSTANT_TIME_TARGET = { ratio: 0.8 };

/** Compares each form of Doorward's check with casbin and Cedar. */
export async function measureDecisions(): Promise<Row[]> {
  const smallRules = generateRules(10);
  const [doorwardEngines, casbinEngine] = [
    createDoorwardEngines(Doorward, smallRules),
    await createCasbinEngine(Casbin, smallRules),
  ];
  const createSampler = createSamplerFactory(generateRequests(smallRules, REQUEST_COUNT), casbinEngine);
  const cost = await sampleInterleaved(ROUND_COUNT, {
    plain: createSampler(doorwardEngines.plain),
    prepared: createSampler(doorwardEngines.prepared),
    json: createSampler(doorwardEngines.json),
    casbin: createSampler(casbinEngine),
    Cedar: createSampler(createCedarEngine(Cedar, smallRules)),
  });
  const [faster, slower] = cost.casbin < cost.Cedar ? (["casbin", "Cedar"] as const) : (["Cedar", "casbin"] as const);
  return [
    createRow(`check from plain objects, ns (${faster})`, cost.plain, cost[faster], { ratio: 2 }),
    createRow(`check with a prepared credential, ns (${faster})`, cost.prepared, cost[faster], { ratio: 10 }),
    createRow(`check from plain objects, ns (${slower})`, cost.plain, cost[slower]),
    createRow(`decide, through JSON, ns (${faster})`, cost.json, cost[faster]),
  ];
}

/** Compares Doorward's check with 1,000 scopes and with 10. */
export async function measureScopeScaling(): Promise<Row[]> {
  const createSampler = async (variant: "plain" | "prepared", definedCount: number, grantedCount: number) => {
    const rules = generateRules(definedCount);
    return createSamplerFactory(
      generateRequests(rules, REQUEST_COUNT, grantedCount),
      await createCasbinEngine(Casbin, rules),
    )(createDoorwardEngines(Doorward, rules)[variant]);
  };
  const cost = await sampleInterleaved(ROUND_COUNT, {
    plainFew: await createSampler("plain", 10, 5),
    plainMany: await createSampler("plain", 1000, 5),
    preparedFew: await createSampler("prepared", 10, 5),
    preparedMany: await createSampler("prepared", 1000, 5),
    plainAllGranted: await createSampler("plain", 1000, 1000),
    preparedAllGranted: await createSampler("prepared", 1000, 1000),
  });
  return [
    createRow("plain, 1,000 scopes defined, ns (ours at 10)", cost.plainMany, cost.plainFew, CONSTANT_TIME_TARGET),
    createRow(
      "prepared, 1,000 scopes defined, ns (ours at 10)",
      cost.preparedMany,
      cost.preparedFew,
      CONSTANT_TIME_TARGET,
    ),
    createRow(
      "prepared, 1,000 scopes granted, ns (ours at 10)",
      cost.preparedAllGranted,
      cost.preparedFew,
      CONSTANT_TIME_TARGET,
    ),
    createRow("plain, 1,000 scopes granted, ns (ours at 10)", cost.plainAllGranted, cost.plainFew),
  ];
}

/**
 * Returns a factory of samplers, which measure nanoseconds per decision and verify each decision against `reference`.
 */
function createSamplerFactory(requests: Request[], reference: Engine): (engine: Engine) => () => number {
  const expected = requests.map((request) => reference(request)());
  assert.ok(expected.includes(true) && expected.includes(false));
  return (engine) => {
    const decisions = requests.map(engine);
    let passCount = 1;
    const takeSample = () => {
      const start = getCpuNanoseconds();
      for (let pass = 0; pass < passCount; pass++) {
        for (let index = 0; index < decisions.length; index++) {
          if (decisions[index]?.() !== expected[index]) {
            assert.fail(`the engines disagree on ${JSON.stringify(requests[index])}`);
          }
        }
      }
      return (getCpuNanoseconds() - start) / passCount / decisions.length;
    };
    for (let round = 0; round < WARM_UP_SAMPLES; round++) {
      passCount = Math.min(passCount * 4, Math.ceil(SAMPLE_NS / (takeSample() * decisions.length)));
    }
    return takeSample;
  };
}
