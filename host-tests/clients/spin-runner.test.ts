// Tests that spin-runner, the substitute for Spin, rejects a component whose instances Spin 4.4 would not reuse.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { findSpin } from "../../scripts/spin.ts";
import { HOST } from "./servers.ts";
import { MANIFEST, startSpin } from "./spin.ts";
import { createTemporaryDirectory, ROOT } from "./subprocess.ts";

const skip = (HOST !== "spin" || findSpin(ROOT).program === "spin") && "SKIPPED: this test runs only on spin-runner";
const RELEASE_CANDIDATE = "wasi:http/handler@0.3.0-rc-2026-03-15";
/** The component header, and an instance section that defines one empty instance. */
const EMPTY_COMPONENT = Buffer.from([0x00, 0x61, 0x73, 0x6d, 0x0d, 0x00, 0x01, 0x00, 0x05, 3, 1, 0x01, 0]);

/** Starts spin-runner on a component that exports the empty instance under each of `names`. */
function startWithExports(t, names) {
  const section = [names.length, ...names.flatMap((name) => [0x00, name.length, ...Buffer.from(name), 0x05, 0, 0x00])];
  const path = join(createTemporaryDirectory(), "component.wasm");
  writeFileSync(path, Buffer.concat([EMPTY_COMPONENT, Buffer.from([0x0b, section.length, ...section])]));
  return startSpin(t, { manifest: MANIFEST.replace(/^source = .*/m, `source = "${path}"`) });
}

test("component with another or a second HTTP handler is rejected", { skip }, async (t) => {
  for (const names of [
    [RELEASE_CANDIDATE],
    ["wasi:http/incoming-handler@0.2.0"],
    ["wasi:http/handler@0.3.0", RELEASE_CANDIDATE],
  ]) {
    await assert.rejects(
      startWithExports(t, names),
      new RegExp(`Spin 4.4 reuses .* exports \\["${names.join('", "')}"\\]`),
    );
  }
});
