// Calls the core module's raw exports with invalid arguments and in invalid orders.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { toml } from "./vectors.ts";

const module = new WebAssembly.Module(readFileSync(new URL(import.meta.resolve("@doorward/policy/policy.wasm"))));
const wasm = new WebAssembly.Instance(module).exports;

function callModule() {
  const resultPointer = wasm.doorward_call();
  const memory = Buffer.from(wasm.memory.buffer);
  return JSON.parse(memory.toString("utf8", resultPointer + 4, resultPointer + 4 + memory.readUInt32LE(resultPointer)));
}

function sendRequest(request) {
  const text = JSON.stringify(request);
  const requestPointer = wasm.doorward_request(Buffer.byteLength(text));
  Buffer.from(wasm.memory.buffer).write(text, requestPointer);
  return callModule();
}

test("the module imports nothing", () => {
  assert.deepEqual(WebAssembly.Module.imports(module), []);
});

test("out-of-order calls and invalid lengths return errors", () => {
  assert.equal(callModule().error, "invalid_input");
  for (const length of [(2 << 20) + 1, 2 ** 31, -1]) {
    assert.equal(wasm.doorward_request(length), 0);
    assert.equal(callModule().error, "too_large");
  }
  for (const length of [0, 1, 2 << 20]) {
    assert.notEqual(wasm.doorward_request(length), 0);
    assert.equal(callModule().error, "invalid_input");
  }
  assert.equal(sendRequest({ op: "load", args: { toml } }).ok, true);
  assert.equal(callModule().error, "invalid_input", "a request must be processed only once");
});

test("only a complete frame with a valid handle and timestamps returns a result", () => {
  const { handle } = sendRequest({ op: "load", args: { toml } });
  const fields = ["eval:read", null, null, null, "m", "owner", "api_key", null, "org_a", null, "m", "eval:read"];
  const frame = Buffer.from(fields.map((text) => (text ? String.fromCharCode(text.length + 1) + text : "\0")).join(""));
  const NOW = 1_800_000_000_000;
  const checkFrame = (bytes, { policy = handle, length = bytes.length, now = NOW } = {}) => {
    Buffer.from(wasm.memory.buffer).set(bytes, wasm.doorward_frame());
    return wasm.doorward_check(policy, length, NOW + 1, 0, now);
  };
  const [NO_RESULT, ALLOWED] = [0, 1];

  for (const invalidNumber of [Number.NaN, -1, 0.5, Infinity, 2 ** 53]) {
    assert.equal(checkFrame(frame, { policy: handle + invalidNumber * 99 }), NO_RESULT);
    assert.equal(checkFrame(frame, { now: invalidNumber }), NO_RESULT);
  }
  assert.equal(checkFrame(frame, { now: NOW / 1000 }), NO_RESULT, "now is in seconds");
  for (const length of [-1, 2 ** 31, 16 * 1024 + 1, frame.length + 1]) {
    assert.equal(checkFrame(frame, { length }), NO_RESULT);
  }
  for (let offset = 0; offset < frame.length; offset++) {
    assert.notEqual(checkFrame(frame, { length: offset }), ALLOWED);
    assert.equal(checkFrame(Buffer.from(frame).fill(0xff, offset, offset + 1)), NO_RESULT);
  }
  assert.equal(wasm.doorward_check_prepared(handle, 13, NOW), NO_RESULT, "a policy is not a prepared credential");
  assert.equal(checkFrame(frame), ALLOWED);
});
