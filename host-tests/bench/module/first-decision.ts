// Prints the milliseconds from importing an engine to its first decision. It must run in a new process.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { createCasbinEngine } from "./engines/casbin.ts";
import { createCedarEngine } from "./engines/cedar.ts";
import { createDoorwardEngines } from "./engines/doorward.ts";
import { type Engine, generateRequests, generateRules } from "./workload.ts";

const require = createRequire(import.meta.url);
const smallRules = generateRules(10);
const loaders: Record<string, () => Promise<Engine>> = {
  doorward: async () => createDoorwardEngines(await import("@doorward/policy"), smallRules).plain,
  "casbin-import": async () => createCasbinEngine(await import("casbin"), smallRules),
  "casbin-require": async () => createCasbinEngine(require("casbin"), smallRules),
  cedar: async () => createCedarEngine(require("@cedar-policy/cedar-wasm/nodejs"), smallRules),
};
const loadEngine = loaders[process.argv[2] ?? ""];
const [request] = generateRequests(smallRules, 1);
assert.ok(loadEngine && request);

const start = performance.now();
const isAllowed = (await loadEngine())(request)();
const elapsed = performance.now() - start;

assert.ok(isAllowed, "the first request must be allowed");
console.log(String(elapsed));
