// Implements `./dev bench`, which runs each benchmark and prints its rows. docs/performance.md describes the method.

import { parseArgs } from "node:util";
import { measureBundleSize } from "./host/bundle.ts";
import { measureCommands } from "./host/commands.ts";
import { compareRequestCpu } from "./host/comparison.ts";
import { measureConsoleLists } from "./host/lists.ts";
import { measureMemoryGrowth } from "./host/memory.ts";
import { measureFirstRequest, measureRoutesOnSpin, measureRoutesOnWorkerd } from "./host/routes.ts";
import { measureRequestSizes } from "./host/sizes.ts";
import { measureCallRates, measureRoundTrips, measureUsableBudget } from "./host/storage.ts";
import { measureDecisions, measureScopeScaling } from "./module/decisions.ts";
import { measureModuleSize, measureStartup } from "./module/footprint.ts";
import type { Row } from "./row.ts";
import { measureWorkspaceGrowth } from "./workspace/growth.ts";

const PARTS: Record<string, (() => Row[] | Promise<Row[]>)[]> = {
  module: [measureDecisions, measureScopeScaling, measureModuleSize, measureStartup],
  peer: [compareRequestCpu, measureBundleSize],
  routes: [measureFirstRequest, measureRoutesOnWorkerd, measureRoutesOnSpin],
  commands: [measureCommands],
  storage: [measureRoundTrips, measureUsableBudget, measureCallRates],
  lists: [measureConsoleLists],
  sizes: [measureRequestSizes],
  workspace: [measureWorkspaceGrowth],
  memory: [measureMemoryGrowth],
};

const { values, positionals } = parseArgs({ options: { json: { type: "boolean" } }, allowPositionals: true });
const unknownPart = positionals.find((name) => !Object.hasOwn(PARTS, name));
if (unknownPart) {
  console.error(`dev: unknown benchmark ${unknownPart}; expected one of ${Object.keys(PARTS).join(", ")}`);
  process.exit(2);
}

const allRows: Row[] = [];
for (const [name, benchmarks] of Object.entries(PARTS)) {
  if (positionals.length > 0 && !positionals.includes(name)) continue;
  console.error(`\n== Measuring: ${name}`);
  const rows: Row[] = [];
  for (const benchmark of benchmarks) rows.push(...(await benchmark()));
  if (!values.json) console.table(Object.fromEntries(rows.map(({ name, ...figures }) => [name, figures])));
  allRows.push(...rows);
}
if (values.json) console.log(JSON.stringify(allRows, null, 2));
